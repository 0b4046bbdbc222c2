package pipeline_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/pipeline"
)

const tracker = `
	CREATE TABLE project (id INTEGER PRIMARY KEY, name TEXT NOT NULL);
	CREATE TABLE issue (id INTEGER PRIMARY KEY, project INTEGER NOT NULL, modified INTEGER NOT NULL, open INTEGER NOT NULL, title TEXT);
	CREATE TABLE comment (id INTEGER PRIMARY KEY, issue INTEGER NOT NULL, body TEXT);
	CREATE TABLE tag (issue INTEGER NOT NULL, name TEXT NOT NULL, PRIMARY KEY (issue, name));
	CREATE INDEX issue_modified ON issue (modified);
	CREATE INDEX issue_project ON issue (project, modified);
	CREATE INDEX comment_issue ON comment (issue);
	CREATE INDEX tag_name ON tag (name);
	CREATE INDEX issue_title ON issue (title COLLATE NOCASE) WHERE title IS NOT NULL;
	CREATE VIEW open_issue AS SELECT * FROM issue WHERE open;`

var (
	projects = &mutation.Target{Table: "project", Columns: []string{"id", "name"}}
	issues   = &mutation.Target{Table: "issue", Columns: []string{"id", "project", "modified", "open", "title"}}
	comments = &mutation.Target{Table: "comment", Columns: []string{"id", "issue", "body"}}
	tags     = &mutation.Target{Table: "tag", Columns: []string{"issue", "name"}}
)

// fill makes n issues, the newest last, in projects of 100. Every other one is open, has two comments and
// is tagged "common". Ten, evenly spread, are tagged "rare".
func fill(t *testing.T, s store, n int) {
	var changes []mutation.Change
	for id := 1; id <= n; id++ {
		changes = append(changes, change(mutation.Insert, issues, id, id%(n/100), id, 1-id%2, fmt.Sprint("issue ", id)))
		if id <= n/100 {
			changes = append(changes, change(mutation.Insert, projects, id-1, fmt.Sprint("project ", id-1)))
		}
		if id%2 == 0 {
			changes = append(changes, change(mutation.Insert, tags, id, "common"),
				change(mutation.Insert, comments, id, id, "first"), change(mutation.Insert, comments, id+1, id, "second"))
		}
		if id%(n/10) == 0 {
			changes = append(changes, change(mutation.Insert, tags, id, "rare"))
		}
		if len(changes) > 50_000 || id == n {
			s.apply(t, changes...)
			changes = nil
		}
	}
}

// steps counts the changes that operators have taken in.
func steps(o *pipeline.Operator) int64 {
	n := o.Changes
	for _, input := range o.Inputs {
		n += steps(input)
	}
	return n
}

// TestCostFollowsTheResult has the same bounds whatever the size of the tables, but for the first write to a leaf
// of a large one. The shadow has no image of that leaf, so each source of the table takes in all of its rows.
func TestCostFollowsTheResult(t *testing.T) {
	const (
		whole    = -1 // opening reads whole tables, as SQLite would
		perWrite = 12 // rows read
		newest   = " ORDER BY modified DESC LIMIT 50"
	)
	n, unseen := 5000, 0
	if long {
		const sources, leafRows = 2, 170 // at most
		n, unseen = 1_000_000, sources*leafRows
	}
	writes := []mutation.Change{
		change(mutation.Insert, issues, n+1, 0, n+1, 1, "new"),
		change(mutation.Insert, comments, n+2, n+1, "new"),
		change(mutation.Insert, tags, n+1, "rare"),
		change(mutation.Update, issues, n+1, 1, n/2, 1, "moved"),
		change(mutation.Delete, comments, n+2, n+1, "new"),
		change(mutation.Delete, tags, n+1, "rare"),
		change(mutation.Delete, issues, n+1, 1, n/2, 1, "moved"),
	}
	cases := []struct {
		name, query string
		args        []any
		opening     int64 // rows read, at most
	}{
		{"by key", "SELECT * FROM issue WHERE id = ?", []any{n}, 1},
		{"by keys", "SELECT * FROM issue WHERE id IN (?, ?)", []any{2, n}, 2},
		{"by either key", "SELECT * FROM issue WHERE id = ? OR id = ?", []any{2, n}, 2},
		{"by row values", "SELECT * FROM tag WHERE (issue, name) IN (VALUES (2, 'common'), (?, 'rare'))", []any{n}, 2},
		{"top", "SELECT * FROM issue" + newest, nil, 50},
		{"top of a view", "SELECT * FROM open_issue" + newest, nil, 100},
		{"top of a common table", "WITH o AS (SELECT * FROM issue WHERE project = ?) SELECT * FROM o" + newest, []any{0}, 50},
		{"top of some projects", "SELECT * FROM issue WHERE project IN (?, ?)" + newest, []any{0, 1}, 200},
		{"offset", "SELECT * FROM issue ORDER BY modified DESC LIMIT ? OFFSET ?", []any{20, 40}, 60},
		{"limit from a subquery", "SELECT * FROM issue ORDER BY modified DESC LIMIT (SELECT length(name) FROM project WHERE id = 1)", nil, 10},
		{"keyset by row value", "SELECT * FROM issue WHERE (modified, id) < (?, ?) ORDER BY modified DESC, id DESC LIMIT 50", []any{n / 2, 0}, 52},
		{"keyset by OR", "SELECT * FROM issue WHERE modified > ?1 OR modified = ?1 AND id > ?2 ORDER BY modified, id LIMIT 50", []any{n / 2, 0}, 52},
		{"keyset by constants", "SELECT * FROM issue WHERE (modified, id) < (900, 0) ORDER BY modified DESC, id DESC LIMIT 50", nil, 52},
		{"range", "SELECT * FROM issue WHERE modified BETWEEN ? AND ?", []any{n - 9, n + 1}, 12},
		{"min and max", "SELECT (SELECT min(modified) FROM issue), (SELECT max(modified) FROM issue WHERE project = ?)", []any{0}, 2},
		{"the newest", "SELECT * FROM issue WHERE modified = (SELECT max(modified) FROM issue)", nil, 2},
		{"join", "SELECT i.id, p.name FROM issue i JOIN project p ON p.id = i.project" + newest, nil, 100},
		{"join from the small side", "SELECT c.* FROM comment c JOIN issue i ON i.id = c.issue WHERE i.project = ?", []any{0}, 300},
		{"join through an equal column", "SELECT * FROM comment c JOIN tag t ON t.issue = c.issue WHERE t.issue = ?", []any{n}, 6},
		{"left join", "SELECT i.id, c.body FROM issue i LEFT JOIN comment c ON c.issue = i.id" + newest, nil, 100},
		{"right join", "SELECT i.id, c.body FROM comment c RIGHT JOIN issue i ON c.issue = i.id" + newest, nil, 100},
		{"left join of a join", "SELECT i.id, x.body FROM issue i LEFT JOIN (comment c JOIN tag t ON t.issue = c.issue) x ON c.issue = i.id" + newest, nil, 150},
		{"left join of groups", "SELECT id, n FROM issue LEFT JOIN (SELECT issue, count(*) n FROM comment GROUP BY issue) ON issue = id" + newest, nil, 100},
		{"self join", "SELECT b.id FROM issue a JOIN issue b USING (project) WHERE a.id = ?", []any{2}, 101},
		{"rare tag", "SELECT * FROM issue WHERE EXISTS (SELECT 1 FROM tag WHERE issue = id AND name = 'rare')" + newest, nil, 20},
		{"rare tag as an argument", "SELECT * FROM issue WHERE id IN (SELECT issue FROM tag WHERE name = ?)" + newest, []any{"rare"}, 20},
		{"rare tag by a join", "SELECT issue.* FROM issue JOIN tag ON issue = id WHERE name = ?" + newest, []any{"rare"}, 20},
		{"common tag", "SELECT * FROM issue WHERE EXISTS (SELECT 1 FROM tag WHERE issue = id AND name = 'common')" + newest, nil, 150},
		{"not exists", "SELECT * FROM issue WHERE NOT EXISTS (SELECT 1 FROM comment WHERE issue = issue.id)" + newest, nil, 150},
		{"not in", "SELECT * FROM issue WHERE id NOT IN (SELECT issue FROM comment)" + newest, nil, 152},
		{"scalar subquery", "SELECT id, (SELECT count(*) FROM comment WHERE issue = issue.id) FROM issue" + newest, nil, 100},
		{"nested result", `SELECT id, (SELECT json_group_array(json_object('body', body))
			FROM (SELECT * FROM comment WHERE issue = issue.id ORDER BY id DESC LIMIT 3)) FROM issue` + newest, nil, 100},
		{"groups of a join", "SELECT i.id, count(c.id) FROM issue i LEFT JOIN comment c ON c.issue = i.id WHERE project = ? GROUP BY i.id", []any{0}, 300},
		{"union all", "SELECT id, modified FROM issue WHERE project = 0 UNION ALL SELECT id, modified FROM issue" + newest, nil, 100},
		{"either column", "SELECT * FROM issue WHERE project = ? OR modified = ?", []any{1, 2}, 101},
		{"own or listed", "SELECT * FROM issue WHERE id = ? OR id IN (SELECT issue FROM tag WHERE name = 'rare')", []any{1}, 21},
		{"join on either column", "SELECT i.id FROM project p JOIN issue i ON i.project = p.id OR i.modified = p.id WHERE p.id = ?", []any{1}, 102},
		{"optional filter", "SELECT * FROM issue WHERE (?1 IS NULL OR project = ?1)" + newest, []any{1}, 50},
		{"prefix", "SELECT * FROM issue WHERE title LIKE ?", []any{fmt.Sprint("ISSUE ", n/2, "%")}, 12},
		{"nulls last", "SELECT * FROM issue WHERE title > '' COLLATE NOCASE ORDER BY title COLLATE NOCASE NULLS LAST LIMIT 5", nil, 5},
		{"mixed directions", "SELECT * FROM issue ORDER BY project, modified DESC LIMIT 5", nil, 5},
		{"order that ends in a join", "SELECT i.id FROM issue i JOIN project p ON p.id = i.project ORDER BY modified DESC, name LIMIT 5", nil, 12},
		{"member", "SELECT * FROM issue i WHERE project = ? AND EXISTS (SELECT 1 FROM project WHERE id = i.project AND name = ?)" + newest, []any{1, "project 1"}, 51},
		{"stranger", "SELECT * FROM issue i WHERE project = ? AND EXISTS (SELECT 1 FROM project WHERE id = i.project AND name = ?)" + newest, []any{1, "other"}, 1},
		{"left join made inner", "SELECT i.* FROM issue i LEFT JOIN tag t ON t.issue = i.id AND name = 'rare' WHERE t.issue IS NOT NULL", nil, 20},
		{"ranked by a left join", "SELECT id FROM issue LEFT JOIN tag ON issue = id AND name = 'rare' ORDER BY name DESC, id LIMIT 20", nil, 60},
		{"both extremes", "SELECT min(modified), max(modified) FROM issue", nil, 2},
		{"first distinct values", "SELECT DISTINCT project FROM issue ORDER BY project LIMIT 5", nil, 5},
		{"newest of the first groups", "SELECT project, max(modified) FROM issue GROUP BY project ORDER BY project LIMIT 5", nil, 10},
		{"first groups of a join", "SELECT i.id, count(c.id) FROM issue i LEFT JOIN comment c ON c.issue = i.id GROUP BY i.id ORDER BY i.id LIMIT 10", nil, 20},
		{"first of a union", "SELECT modified FROM issue UNION SELECT issue FROM comment ORDER BY 1 LIMIT 5", nil, 10},
		{"first past a threshold", "SELECT id FROM issue WHERE open > (SELECT min(id) FROM project) ORDER BY modified LIMIT 5", nil, 11},
		{"sums of a join", "SELECT name, sum(modified) FROM issue JOIN project ON project.id = project GROUP BY name", nil, whole},
		{"pairs of a self join", "SELECT count(*) FROM issue a JOIN issue b USING (project)", nil, whole},
		{"count past a moving threshold", "SELECT count(*) FROM issue WHERE modified > (SELECT avg(modified) FROM issue)", nil, whole},
		{"count", "SELECT count(*), sum(modified), avg(modified) FILTER (WHERE open) FROM issue", nil, whole},
		{"groups", "SELECT project, max(modified), count(DISTINCT open), group_concat(id ORDER BY id) FROM issue GROUP BY project ORDER BY 2 DESC LIMIT 5", nil, whole},
		{"distinct", "SELECT DISTINCT project FROM issue", nil, whole},
		{"union", "SELECT project FROM issue UNION SELECT id FROM project", nil, whole},
		{"intersect and except", "SELECT id FROM issue INTERSECT SELECT issue FROM tag EXCEPT SELECT issue FROM comment", nil, whole},
		{"full join", "SELECT count(*) FROM issue FULL JOIN comment ON issue = issue.id", nil, whole},
		{"order by an expression", "SELECT id FROM issue ORDER BY -modified NULLS LAST LIMIT 5", nil, whole},
		{"above a threshold", "SELECT id FROM issue WHERE modified > (SELECT max(modified) - 3 FROM issue)", nil, 5},
	}
	onBothStores(t, tracker, func(t *testing.T, s store) {
		fill(t, s, n)
		for _, c := range cases {
			t.Run(c.name, func(t *testing.T) {
				view := s.watch(t, c.query, c.args...)
				drawn := s.db.Stats().Views[0].String()
				if stats := s.Stats(); c.opening != whole {
					assert.LessOrEqual(t, stats.RowsRead, c.opening, "rows read to open\n%s", drawn)
					assert.LessOrEqual(t, int64(stats.Held), 8*c.opening+8, "rows held\n%s", drawn)
				}
				for _, changes := range []int{3*perWrite + unseen, 3 * perWrite} {
					for _, write := range writes {
						read, taken := s.Stats().RowsRead, steps(view.Explain().Root)
						s.apply(t, write)
						assert.LessOrEqual(t, s.Stats().RowsRead-read, int64(perWrite), "rows read for %v\n%s", write.Values, drawn)
						assert.LessOrEqual(t, steps(view.Explain().Root)-taken, int64(changes), "changes for %v\n%s", write.Values, drawn)
					}
				}
				assert.Zero(t, s.Stats().Rebuilds)
			})
		}
		t.Run("a rare tag beside a common one", func(t *testing.T) {
			const query = "SELECT * FROM issue WHERE EXISTS (SELECT 1 FROM tag WHERE issue = id AND name = ?)" + newest
			require.Len(t, rowsOf(t, s.watch(t, query, "common")), 50)
			require.Len(t, rowsOf(t, s.watch(t, query, "rare")), 10)
			assert.LessOrEqual(t, s.Stats().RowsRead, int64(170))
		})
	})
}
