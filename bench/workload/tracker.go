package workload

import (
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/stream"
	"github.com/freshet-db/freshet/internal/value"
)

// tracker is an issue tracker: its rows, and what its users do to them.
type tracker struct {
	*rand.Rand
	person, issue, comment, tag *Table

	textKeys bool
	clock    int
	projects []value.Value
	people   []value.Row
	issues   []*ticket
	recent   []*ticket // the last ones touched
}

// ticket is an issue with the rows that belong to it.
type ticket struct {
	row            value.Row
	comments, tags []value.Row
}

// TrackerTables returns the tables person, issue, comment and tag, with keys of the given type.
func TrackerTables(keyType string) []*Table {
	keyed := strings.NewReplacer("KEY", keyType).Replace
	return []*Table{
		newTable("person", 1, keyed("id KEY NOT NULL, name TEXT NOT NULL, team INTEGER NOT NULL")),
		newTable("issue", 1, keyed(`id KEY NOT NULL, project_id KEY NOT NULL, assignee_id KEY, title TEXT NOT NULL,
			open INTEGER NOT NULL, priority INTEGER NOT NULL, modified INTEGER NOT NULL`),
			"modified DESC, id", "project_id, modified DESC, id", "assignee_id, modified DESC, id"),
		newTable("comment", 1, keyed("id KEY NOT NULL, issue_id KEY NOT NULL, author_id KEY NOT NULL, body TEXT NOT NULL, created INTEGER NOT NULL"),
			"issue_id, created DESC, id"),
		newTable("tag", 2, keyed("issue_id KEY NOT NULL, label TEXT NOT NULL")),
	}
}

func newTracker(r *rand.Rand, size Size, keyType string) *tracker {
	tables := TrackerTables(keyType)
	t := &tracker{Rand: r, person: tables[0], issue: tables[1], comment: tables[2], tag: tables[3], textKeys: keyType == "TEXT"}
	for range size.Fewer(500) {
		t.projects = append(t.projects, t.newKey())
	}
	for n := range size.Fewer(2000) {
		t.people = append(t.people, value.Row{t.newKey(), textf("Person %d", n), integer(n % 20)})
	}
	for n := range size.Of(50_000) {
		t.report()
		for range t.IntN(7) {
			t.remark(t.issues[n])
		}
		t.toggleTag(t.issues[n])
	}
	return t
}

// app returns the tracker cut down to some of its tables, with one action in each transaction.
func (t *tracker) app(tables ...*Table) app {
	unused := func(c mutation.Change) bool {
		return !slices.ContainsFunc(tables, func(table *Table) bool { return table.Name == c.Target.Table })
	}
	var rows []mutation.Change
	add := func(table *Table, more ...value.Row) {
		for _, row := range more {
			rows = append(rows, table.insert(row))
		}
	}
	add(t.person, t.people...)
	for _, i := range t.issues {
		add(t.issue, i.row)
	}
	for _, i := range t.issues {
		add(t.comment, i.comments...)
	}
	for _, i := range t.issues {
		add(t.tag, i.tags...)
	}
	return app{tables: tables, rows: slices.DeleteFunc(rows, unused), next: func() []stream.Step {
		for {
			if changes := slices.DeleteFunc(t.act(t.pick()), unused); len(changes) > 0 {
				return tx(changes...)
			}
		}
	}}
}

// pick sends most traffic to the issues that were touched lately.
func (t *tracker) pick() *ticket {
	if t.IntN(10) < 7 {
		return oneOf(t.Rand, t.recent)
	}
	return oneOf(t.Rand, t.issues)
}

// act does one thing that a user might, which may change nothing.
func (t *tracker) act(i *ticket) []mutation.Change {
	one := func(c mutation.Change) []mutation.Change { return []mutation.Change{c} }
	switch percent := t.IntN(100); {
	case percent < 12:
		return one(t.report())
	case percent < 27:
		return one(t.touch(i))
	case percent < 35:
		return one(t.issue.update(&i.row, "assignee_id", t.someone()))
	case percent < 47:
		return one(t.issue.update(&i.row, "open", value.Bool(!t.issue.get(i.row, "open").True())))
	case percent < 65:
		return one(t.remark(i))
	case percent < 77:
		return []mutation.Change{t.remark(i), t.touch(i)}
	case percent < 85:
		if len(i.comments) == 0 {
			return nil
		}
		return one(t.comment.delete(takeOne(t.Rand, &i.comments)))
	case percent < 99:
		return one(t.toggleTag(i))
	default:
		return one(t.person.update(&t.people[t.IntN(len(t.people))], "name", textf("Person %d", t.tick())))
	}
}

func (t *tracker) tick() int {
	t.clock++
	return t.clock
}

func (t *tracker) newKey() value.Value {
	if t.tick(); t.textKeys {
		return textf("%016x%08x", t.Uint64(), t.Uint32())
	}
	return integer(t.clock)
}

func (t *tracker) someone() value.Value { return oneOf(t.Rand, t.people)[0] }

func (t *tracker) remember(i *ticket) {
	const kept = 200
	t.recent = append(t.recent[max(0, len(t.recent)+1-kept):], i)
}

func (t *tracker) report() mutation.Change {
	id, assignee := t.newKey(), value.Null
	if t.IntN(10) < 9 {
		assignee = t.someone()
	}
	i := &ticket{row: value.Row{
		id, oneOf(t.Rand, t.projects), assignee, textf("The report of day %d is wrong", t.clock),
		value.Bool(t.IntN(10) < 7), integer(t.IntN(20)), integer(t.clock),
	}}
	t.issues = append(t.issues, i)
	t.remember(i)
	return t.issue.insert(i.row)
}

func (t *tracker) touch(i *ticket) mutation.Change {
	t.remember(i)
	t.issue.update(&i.row, "priority", integer(t.IntN(20)))
	return t.issue.update(&i.row, "modified", integer(t.tick()))
}

func (t *tracker) remark(i *ticket) mutation.Change {
	id := t.newKey()
	row := value.Row{id, i.row[0], t.someone(), textf("It still happens in version %d.", t.clock), integer(t.clock)}
	i.comments = append(i.comments, row)
	return t.comment.insert(row)
}

func (t *tracker) toggleTag(i *ticket) mutation.Change {
	row := value.Row{i.row[0], value.Text(oneOf(t.Rand, []string{"bug", "feature", "docs", "urgent", "design"}))}
	if at := slices.IndexFunc(i.tags, func(tag value.Row) bool { return value.SameRow(tag, row) }); at >= 0 {
		i.tags = slices.Delete(i.tags, at, at+1)
		return t.tag.delete(row)
	}
	i.tags = append(i.tags, row)
	return t.tag.insert(row)
}
