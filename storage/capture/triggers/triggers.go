package triggers

import (
	"slices"
	"strings"

	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

// plan is how one table is captured.
type plan struct {
	table    string
	key      []*value.Collation // one for each value of the locator
	triggers []trigger
}

type trigger struct {
	name       string
	definition string // what follows the name in CREATE TRIGGER
}

// exposure tells how a foreign key's actions, which run first, can keep a parent table's AFTER triggers from running.
type exposure uint8

const (
	_ exposure = iota
	// UPDATE OR REPLACE deletes the row at the new key, and the cascade deletes the row being updated.
	toActions
	// An action ends in FAIL, which stops the statement but keeps its work.
	toFailingActions
)

// planFor writes a table's triggers, or returns nil if its definition cannot be understood.
//
// SQLite compiles a trigger into each statement that could fire it, so whatever only some updates
// need is in a trigger of its own, under UPDATE OF.
func planFor(t *schema.Table, exposed exposure) *plan {
	p := &plan{table: t.Name}
	var keyed []int
	for _, term := range t.Locator() {
		keyed = append(keyed, term.Column)
		p.key = append(p.key, value.Collations(nil)[term.Collation])
	}
	add := func(kind, event, when string, body ...[]string) {
		if when != "" {
			when = " WHEN " + when
		}
		p.triggers = append(p.triggers, trigger{triggerPrefix + kind + "_" + t.Name,
			event + " ON " + sqlite.Quote(t.Name) + when + " BEGIN " + strings.Join(slices.Concat(body...), "; ") + "; END"})
	}
	oldKey, newKey := appendSQL(t.Name, keyOf(t, "old"), ""), appendSQL(t.Name, keyOf(t, "new"), "")
	// Inside a trigger, last_insert_rowid() is that of the trigger's own last INSERT, if it made one.
	trim := []string{trimSQL("last_insert_rowid()")}

	add("insert", "AFTER INSERT", "", newKey, trim)
	add("update", "AFTER UPDATE", "", oldKey, trim)
	add("rekey", "AFTER "+updateOf(t, keyed), differs(t, "new", "old"), newKey)
	add("delete", "AFTER DELETE", "", oldKey, trim)
	switch exposed {
	case toActions:
		add("prerekey", "BEFORE "+updateOf(t, keyed), differs(t, "new", "old"), newKey, trim)
	case toFailingActions:
		add("preinsert", "BEFORE INSERT", "", newKey, trim)
		add("preupdate", "BEFORE UPDATE", "", oldKey, newKey, trim)
		add("predelete", "BEFORE DELETE", "", oldKey, trim)
	}
	onInsert, err := findVictims(t, false)
	if err != nil {
		return nil
	}
	if len(onInsert.log) == 0 {
		return p
	}
	onUpdate, err := findVictims(t, true)
	if err != nil {
		return nil
	}
	// The row may be ignored, so that no AFTER trigger trims.
	trim = []string{trimSQL("(SELECT max(seq) FROM " + logTable + ")")}
	add("replace", "BEFORE INSERT", anyOf(onInsert.when), onInsert.log, trim)
	if len(onUpdate.columns) > 0 {
		add("displace", "BEFORE "+updateOf(t, onUpdate.columns), anyOf(onUpdate.when), onUpdate.log, trim)
	}
	return p
}

// keyOf returns the locator's columns in the named row.
func keyOf(t *schema.Table, row string) (key []string) {
	for _, term := range t.Locator() {
		key = append(key, row+"."+term.SQL)
	}
	return key
}

// differs returns the condition that two rows' keys are not the same bytes.
func differs(t *schema.Table, a, b string) string {
	var parts []string
	for _, term := range t.Locator() {
		parts = append(parts, a+"."+term.SQL+" IS NOT "+b+"."+term.SQL+" COLLATE BINARY")
	}
	return anyOf(parts)
}

// updateOf returns the event of setting any of the columns. SQLite matches it against the names in
// SET, so the rowid is listed under all of its names.
func updateOf(t *schema.Table, columns []int) string {
	var names []string
	for i, column := range t.Columns {
		if slices.Contains(columns, i) && !column.Hidden {
			names = append(names, sqlite.Quote(column.Name))
		}
	}
	for _, name := range []string{"rowid", "_rowid_", "oid"} {
		if t.Rowid >= 0 && t.Column(name) == t.Rowid && slices.Contains(columns, t.Rowid) {
			names = append(names, name)
		}
	}
	return "UPDATE OF " + strings.Join(names, ", ")
}

func anyOf(conditions []string) string { return balance(conditions, " OR ") }
func allOf(conditions []string) string { return balance(conditions, " AND ") }

// balance joins conditions as a balanced tree, since SQLite limits the depth of an expression.
func balance(conditions []string, operator string) string {
	if len(conditions) < 2 {
		return strings.Join(conditions, "")
	}
	half := len(conditions) / 2
	return "(" + balance(conditions[:half], operator) + operator + balance(conditions[half:], operator) + ")"
}
