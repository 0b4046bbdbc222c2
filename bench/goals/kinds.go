package goals

import (
	"context"
	"fmt"
	"time"

	"github.com/freshet-db/freshet/bench/measure"
	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/pipeline/plan"
)

// kind is a workload for one kind of SQL beyond joins and groups.
type kind struct {
	name, query string
	views       int
	args        func(view int) []any
	write       string // of the round ?1, among ?2 notes
}

const (
	newNote = `INSERT INTO note VALUES (?2 + ?1, 1 + ?1 * 7 % (?2 / 5), ?1 % 200, 'w' || (?1 % 50) || ' notes',
		json_array('tag' || (?1 % 50)), ?1 * 7919 % 1000003, unixepoch())`
	moveFolder = `UPDATE folder SET parent = id / (2 + ?1 % 3) WHERE id = 9 + ?1 * 7919 % (?2 / 5 - 9)`
)

func byOwner(view int) []any { return []any{view} }

var kinds = []kind{
	{"lists", "SELECT owner, max(id) FROM note WHERE owner IN (?) GROUP BY owner", 20, func(view int) []any {
		return []any{[]int{view, view + 20, view + 40, view + 60, view + 80}[:1+view%5]}
	}, newNote},
	{"json_each", "SELECT tag.value, count(*) FROM note, json_each(tags) AS tag GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 20", 1, nil, newNote},
	{"search", "SELECT id FROM text JOIN note ON id = text.rowid WHERE text MATCH ? ORDER BY score DESC, id LIMIT 20", 20, func(view int) []any {
		return []any{fmt.Sprint("w", view)}
	}, newNote},
	{"clock", "SELECT count(*) FROM note WHERE owner = ? AND created > unixepoch('now', '-30 days')", 20, byOwner, newNote},
	{"windows", `SELECT id, sum(score) OVER (PARTITION BY owner ORDER BY id ROWS 4 PRECEDING) AS streak FROM note
		ORDER BY streak DESC, id LIMIT 10`, 1, nil, newNote},
	{"recursion", `WITH RECURSIVE tree(id, depth) AS (SELECT 1, 0 UNION ALL SELECT folder.id, depth + 1 FROM folder JOIN tree ON parent = tree.id)
		SELECT depth, count(*) FROM tree GROUP BY depth ORDER BY depth`, 1, nil, moveFolder},
}

func notes(rows int) string {
	return `CREATE TABLE folder (id INTEGER PRIMARY KEY, parent INTEGER);
		CREATE TABLE note (id INTEGER PRIMARY KEY, folder INTEGER, owner INTEGER, body TEXT, tags TEXT, score INTEGER, created INTEGER);` +
		fill("folder", rows/5, "n, n / 2") +
		fill("note", rows, `n, n % 1000, n % 200, 'w' || (n % 50) || ' notes on w' || (n % 997), json_array('tag' || (n % 50), 'topic' || (n % 499)),
			n * 7919 % 1000003, unixepoch() - 43200 - 86400 * (n % 97)`) +
		`CREATE INDEX folder_parent ON folder (parent);
		CREATE INDEX note_owner ON note (owner, id);
		CREATE VIRTUAL TABLE text USING fts5(body, content = note, content_rowid = id);
		INSERT INTO text (text) VALUES ('rebuild');
		CREATE TRIGGER note_in AFTER INSERT ON note BEGIN INSERT INTO text (rowid, body) VALUES (new.id, new.body); END`
}

func (b *Bench) kinds(ctx context.Context) error {
	rows := max(b.Size.Of(50_000), 100)
	for _, k := range kinds {
		if err := b.kind(ctx, k, rows); err != nil {
			return fmt.Errorf("%s: %w", k.name, err)
		}
	}
	return nil
}

// kind compares the time from a commit until all views are current with that of running their queries.
func (b *Bench) kind(ctx context.Context, k kind, rows int) error {
	s, err := measure.Open(ctx, unsynced, execStep(notes(rows)))
	if err != nil {
		return err
	}
	defer s.Close()
	e := engine.Of(s.DB)
	var views []*engine.View
	for i := range k.views {
		var args []any
		if k.args != nil {
			args = k.args(i)
		}
		view, err := e.Watch(ctx, k.query, args)
		if err != nil {
			return err
		}
		views = append(views, view)
	}
	if err := e.AwaitBuilds(ctx); err != nil {
		return err
	}
	conn, err := sqlite.Open(e.File().Path() + "?_pragma=busy_timeout(60000)&_pragma=synchronous(OFF)")
	if err != nil {
		return err
	}
	defer conn.Close()
	round, rounds := 0, b.Size.Fewer(100)
	pushing := func() (total time.Duration, _ error) {
		for range rounds {
			round++
			if err := conn.Exec(k.write, value.Int(int64(round)), value.Int(int64(rows))); err != nil {
				return 0, err
			}
			took, err := stopwatch(func() error { return e.Sync(ctx) })
			if err != nil {
				return 0, err
			}
			total += took
		}
		return total / time.Duration(rounds), nil
	}
	rerunning := func() (time.Duration, error) { return stopwatch(func() error { return runAll(conn, k.query, views) }) }
	times, err := medians(b.Runs, pushing, rerunning)
	if err != nil {
		return err
	}
	b.judge(fmt.Sprintf("%s, %d views", k.name, k.views), against(times[1], times[0]), "at least 4x", times[1] >= 4*times[0])
	return checkView(ctx, conn, k.query, views[0])
}

func runAll(conn *sqlite.Conn, query string, views []*engine.View) error {
	for _, view := range views {
		sql, args, err := plan.Spread(query, view.Args())
		if err == nil {
			_, err = conn.Rows(sql, args...)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func checkView(ctx context.Context, conn *sqlite.Conn, query string, view *engine.View) error {
	snapshot, _, err := view.Read(ctx)
	if err != nil {
		return err
	}
	sql, args, err := plan.Spread(query, view.Args())
	if err != nil {
		return err
	}
	return measure.Check(conn, sql, args, snapshot.JSON(), true)
}
