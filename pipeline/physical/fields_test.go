package physical_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/freshet-db/freshet/pipeline/physical"
	"github.com/freshet-db/freshet/pipeline/plan"
)

// unwired are the fields that wiring does not read.
var unwired = []string{
	"Rows.Estimate", "Selection.where", "Selection.by", "Selection.unrouted", "Subquery.Column", "Call.ID", "Call.Name",
	"comparison.whole", "comparison.row", "Threshold.condition", "EquiJoin.pairs",
}

// leaves are the types whose fields other tests vary.
var leaves = []string{"expr.Expr", "plan.Scan", "schema.Index", "value.Collation", "table.Summary"}

// TestEveryFieldIsInTheFingerprint clears each field of some plans in turn. It fails for a new field until
// that is written, and one of the plans sets it.
func TestEveryFieldIsInTheFingerprint(t *testing.T) {
	queries := append(expand(strings.Split(nearlyAlike, "\n")...),
		"SELECT s, max(a) FROM t GROUP BY b",
		"SELECT CASE WHEN a THEN (SELECT s FROM u WHERE u.id = t.b) END FROM t",
		"SELECT id FROM t WHERE a > ?1 OR a = ?1 AND b > ?2 ORDER BY a, b LIMIT 1",
		"SELECT id FROM t WHERE a = ? AND b % 2",
		"SELECT * FROM named",
		"SELECT count(*) FROM t JOIN u ON u.a = t.a",
		"SELECT id FROM t ORDER BY id LIMIT 1 OFFSET 900",
		"SELECT count(DISTINCT a), sum(b) FROM t",
		"SELECT DISTINCT name FROM named WHERE name > ? ORDER BY name LIMIT 1",
		"SELECT DISTINCT a FROM pair ORDER BY a LIMIT 1",
		"SELECT id FROM t WHERE id >= (SELECT max(a) FROM u WHERE b = ?)",
		"SELECT id FROM t WHERE b + 1 > (SELECT max(a) FROM u) ORDER BY id LIMIT 1",
		"SELECT pair.b FROM pair JOIN u ON u.id = pair.b ORDER BY pair.a, u.s LIMIT 1",
	)
	tried := map[string]bool{}
	for _, p := range planners(t) {
		p.define(twoTables + "; CREATE TABLE named (name TEXT PRIMARY KEY); CREATE TABLE pair (a INT, b INT, UNIQUE (a, b))")
		for _, sql := range queries {
			chosen := p.choose(sql)
			eachField(reflect.ValueOf(chosen.Root), func(name string, field reflect.Value) {
				isSet := !field.IsZero() && (field.Kind() != reflect.Slice || field.Len() > 0)
				tried[name] = tried[name] || isSet
				if isSet {
					assert.True(t, mattersTo(chosen, field), "%s: %s of %s", p.name, name, sql)
				}
			})
		}
	}
	for name, wasSet := range tried {
		assert.True(t, wasSet, "no plan sets %s", name)
	}
}

// mattersTo reports whether a plan has another fingerprint, or none, while a field is zero.
func mattersTo(chosen *physical.Plan, field reflect.Value) bool {
	defer field.Set(reflect.ValueOf(field.Interface()))
	field.SetZero()
	same := false
	_ = plan.Try(func() { same = physical.FingerprintOf(chosen.Root) == chosen.Fingerprint }) // a nil input panics
	return !same
}

func eachField(v reflect.Value, visit func(name string, field reflect.Value)) {
	switch kind := v.Kind(); {
	case kind == reflect.Pointer || kind == reflect.Interface:
		eachField(v.Elem(), visit)
	case kind == reflect.Slice:
		for i := range v.Len() {
			eachField(v.Index(i), visit)
		}
	case kind == reflect.Struct && !slices.Contains(leaves, v.Type().String()):
		for i := range v.NumField() {
			name := v.Type().Name() + "." + v.Type().Field(i).Name
			if slices.Contains(unwired, name) {
				continue
			}
			field := reflect.NewAt(v.Field(i).Type(), v.Field(i).Addr().UnsafePointer()).Elem() // unexported ones too
			if field.Kind() != reflect.Struct {
				visit(name, field)
			}
			eachField(field, visit)
		}
	}
}
