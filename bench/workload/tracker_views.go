package workload

import (
	"fmt"
	"math/rand/v2"

	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/stream"
	"github.com/freshet-db/freshet/internal/value"
)

// The tracker's queries.
var (
	Filter = Query{"filter", "SELECT * FROM issue WHERE open = 1 AND priority >= 18 ORDER BY id"}
	Top    = Query{"top", "SELECT * FROM issue WHERE open = 1 ORDER BY modified DESC, id LIMIT 50"}
	Group  = Query{"group", "SELECT project_id, count(*) AS count FROM issue WHERE open = 1 GROUP BY project_id ORDER BY project_id"}
	Board  = Query{"board", board("", 50)}

	tagged = Query{"tagged", `SELECT * FROM issue WHERE open = 1
		AND (EXISTS (SELECT 1 FROM tag WHERE issue_id = issue.id AND label = 'bug')
		  OR EXISTS (SELECT 1 FROM tag WHERE issue_id = issue.id AND label = 'urgent'))
		ORDER BY modified DESC, id LIMIT 50`}
	personBoard  = Query{"personBoard", board("AND assignee_id = ?", 10)}
	projectBoard = Query{"projectBoard", board("AND project_id = ?", 20)}
	thread       = Query{"thread", fmt.Sprintf("SELECT issue.*, %s AS assignee, %s AS comments FROM issue WHERE id = ?",
		personOf("issue.assignee_id"), latestComments(""))}
)

func board(condition string, limit int) string {
	return fmt.Sprintf(`SELECT issue.*, %s AS assignee, (SELECT count(*) FROM comment WHERE issue_id = issue.id) AS replies,
		%s AS comments FROM issue WHERE open = 1 %s ORDER BY modified DESC, id LIMIT %d`,
		personOf("issue.assignee_id"), latestComments("LIMIT 3"), condition, limit)
}

func personOf(id string) string {
	return "(SELECT json_object('id', p.id, 'name', p.name, 'team', p.team) FROM person p WHERE p.id = " + id + ")"
}

func latestComments(limit string) string {
	return fmt.Sprintf(`(SELECT json_group_array(json_object('id', c.id, 'issue_id', c.issue_id, 'author_id', c.author_id,
		'body', c.body, 'created', c.created, 'author', json(%s)))
		FROM (SELECT * FROM comment WHERE issue_id = issue.id ORDER BY created DESC, id %s) c)`, personOf("c.author_id"), limit)
}

// Nested and Bulk are the tracker's board under small and large transactions.
var (
	Nested = Workload{"nested", "50 issues, each with its assignee, a count and 3 comments with their authors", 30_000, boards(1, "INTEGER")}
	Bulk   = Workload{"bulk", "nested, with 500 actions in each transaction", 60, batched(500, Nested.start)}
)

var trackerWorkloads = []Workload{
	{"filter", "the 7% of 50,000 issues that pass a filter", 100_000, onIssues(Filter, "open, priority")},
	{"top", "the 50 newest open issues", 100_000, onIssues(Top)},
	{"group", "a count of open issues in each of 500 projects", 100_000, onIssues(Group, "open, project_id")},
	{"exists", "the 50 newest open issues that have either of two tags", 50_000, taggedIssues},
	Nested,
	{"text-keys", "nested, with random text for keys", 30_000, boards(1, "TEXT")},
	Bulk,
	{"same-views", "100 equal views of nested", 1000, boards(100, "INTEGER")},
	{"many-views", "2,500 views like nested, one for each person and project", 1000, everyonesBoards},
	openClose,
}

var openClose = Workload{"open-close", "visitors open a thread or a project's board; 20 stay open", 4000, visits}

var hotKey = Workload{"hot-key", "nested, with all traffic on one issue that has 100,000 comments", 10_000, hotIssue}

func (t *tracker) threads() app { return t.app(t.person, t.issue, t.comment) }

// onIssues has one view of the issues alone, and the indexes that SQLite wants for it.
func onIssues(q Query, indexes ...string) func(*rand.Rand, Size) app {
	return func(r *rand.Rand, size Size) app {
		t := newTracker(r, size, "INTEGER")
		t.issue.indexes = append(t.issue.indexes, indexes...)
		a := t.app(t.issue)
		a.views = []stream.Step{q.watch(0)}
		return a
	}
}

func taggedIssues(r *rand.Rand, size Size) app {
	t := newTracker(r, size, "INTEGER")
	a := t.app(t.issue, t.tag)
	a.views = []stream.Step{tagged.watch(0)}
	return a
}

func boards(views int, keyType string) func(*rand.Rand, Size) app {
	return func(r *rand.Rand, size Size) app {
		a := newTracker(r, size, keyType).threads()
		for n := range size.Fewer(views) {
			a.views = append(a.views, Board.watch(n))
		}
		return a
	}
}

func batched(actions int, start func(*rand.Rand, Size) app) func(*rand.Rand, Size) app {
	return func(r *rand.Rand, size Size) app {
		a := start(r, size)
		one := a.next
		a.next = func() []stream.Step {
			var changes []mutation.Change
			for range size.Fewer(actions) {
				changes = append(changes, one()[0].Changes...)
			}
			return tx(changes...)
		}
		return a
	}
}

func everyonesBoards(r *rand.Rand, size Size) app {
	t := newTracker(r, size, "INTEGER")
	a := t.threads()
	for _, person := range t.people {
		a.views = append(a.views, personBoard.watch(len(a.views), person[0]))
	}
	for _, project := range t.projects {
		a.views = append(a.views, projectBoard.watch(len(a.views), project))
	}
	return a
}

func visits(r *rand.Rand, size Size) app {
	const stayOpen = 20
	t := newTracker(r, size, "INTEGER")
	a := t.threads()
	var opened []string
	a.next = func() []stream.Step {
		n, issue := len(opened), oneOf(r, t.issues).row
		steps := []stream.Step{thread.watch(n, issue[0])}
		if n%2 == 1 {
			steps[0] = projectBoard.watch(n, t.issue.get(issue, "project_id"))
		}
		if opened = append(opened, steps[0].Name); n >= stayOpen {
			steps = append(steps, stream.Step{Kind: stream.Unwatch, Name: opened[n-stayOpen]})
		}
		return steps
	}
	return a
}

func hotIssue(r *rand.Rand, size Size) app {
	t := newTracker(r, Size{Scale: size.Scale / 10}, "INTEGER")
	hot := t.issues[0]
	for range size.Of(100_000) {
		t.remark(hot)
	}
	t.issue.update(&hot.row, "open", integer(1))
	t.touch(hot)
	a := t.threads()
	a.views = []stream.Step{Board.watch(0)}
	a.next = func() []stream.Step {
		switch percent := r.IntN(100); {
		case percent < 50 || len(hot.comments) == 0:
			return tx(t.remark(hot))
		case percent < 85:
			return tx(t.comment.delete(takeOne(r, &hot.comments)))
		default:
			return tx(t.touch(hot))
		}
	}
	return a
}

// Pages returns the tracker with consecutive keyset pages of 20 issues open. The cursor is the time of
// the last change, or if pair is set that and the key.
func Pages(pages int, pair bool) Workload {
	const perPage = 20
	return Workload{Name: "pages", steps: 50_000, start: func(r *rand.Rand, size Size) app {
		t := newTracker(r, size, "INTEGER")
		q, indexes := Query{"page", "SELECT * FROM issue WHERE modified < ? ORDER BY modified DESC, id LIMIT 20"}, []string{"modified DESC, id"}
		if pair {
			q.SQL, indexes = "SELECT * FROM issue WHERE (modified, id) < (?, ?) ORDER BY modified DESC, id DESC LIMIT 20", []string{"modified, id"}
		}
		t.issue.indexes = indexes
		a := t.app(t.issue)
		for n := range size.Fewer(pages) {
			last := t.issues[max(0, len(t.issues)-1-n*perPage)].row
			cursor := value.Row{t.issue.get(last, "modified")}
			if pair {
				cursor = append(cursor, last[0])
			}
			a.views = append(a.views, q.watch(n, cursor...))
		}
		return a
	}}
}

// Shapes returns the tracker with 50 views that share no operators, under transactions of some actions.
func Shapes(actions int) Workload {
	return Workload{Name: "shapes", steps: min(60_000/actions, 10_000), start: batched(actions, func(r *rand.Rand, size Size) app {
		a := newTracker(r, size, "INTEGER").threads()
		for n := range 10 {
			where := fmt.Sprintf("priority %% %d <> 1", n+2)
			for _, sql := range []string{
				"SELECT id, title FROM issue WHERE " + where + " AND priority > 15 ORDER BY id",
				"SELECT * FROM issue WHERE " + where + " ORDER BY modified DESC, id LIMIT 50",
				"SELECT project_id, count(*), sum(priority) FROM issue WHERE " + where + " GROUP BY project_id ORDER BY project_id",
				"SELECT team, count(*) FROM issue JOIN person ON person.id = assignee_id WHERE " + where + " GROUP BY team ORDER BY team",
				board("AND "+where, 50),
			} {
				a.views = append(a.views, Query{"shape", sql}.watch(len(a.views)))
			}
		}
		return a
	})}
}
