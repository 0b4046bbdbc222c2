package measure

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/freshet-db/freshet/bench/workload"
	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/stream"
)

// plain is SQLite with no Freshet: the judge of results, and the peer that reruns queries. It writes and
// reads on one connection, whose cache holds the whole file.
type plain struct {
	*SQL
	path  string
	views map[string]plainView
}

type plainView struct {
	stream.Step
	words []string // of its SQL, in lower case: among them are the tables that it reads
}

var word = regexp.MustCompile(`\w+`)

// SQLite plays a script on SQLite alone, and fails if an answer differs from its own at that step. From
// the first timed step until the budget is spent, it reruns every view that reads a changed table. It
// returns the mean time of that for a step, which leaves out the write.
func SQLite(ctx context.Context, setup Setup, script *workload.Script, budget time.Duration, answers ...Answer) (time.Duration, error) {
	dir, err := TempDir()
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	p := &plain{path: filepath.Join(dir, "plain.db"), views: map[string]plainView{}}
	pool, err := sql.Open("sqlite", p.path)
	if err != nil {
		return 0, err
	}
	defer pool.Close()
	if p.SQL, err = Connect(ctx, pool); err != nil {
		return 0, err
	}
	defer p.Close()
	// The memory store runs no actions of foreign keys.
	pragmas := fmt.Sprintf("PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF; PRAGMA cache_size = -1000000; PRAGMA foreign_keys = %t", setup.File)
	if err := p.play(ctx, slices.Concat([]stream.Step{{SQL: pragmas}}, script.Load, script.Views, []stream.Step{{SQL: analyze(script)}})); err != nil {
		return 0, err
	}

	steps := slices.Concat(script.Warm, script.Timed)
	var spent time.Duration
	at, reran := 0, 0
	advance := func(to int) error {
		for at < to {
			timed, next := at >= len(script.Warm) && spent < budget, to
			if timed {
				next = at + 1
			} else if at < len(script.Warm) {
				next = min(to, len(script.Warm))
			}
			if err := p.play(ctx, steps[at:next]); err != nil {
				return err
			}
			if timed {
				took, err := p.rerun(ctx, &steps[at])
				if spent, reran = spent+took, reran+workload.Count(steps[at:next]); err != nil {
					return err
				}
			}
			at = next
		}
		return nil
	}
	for _, answer := range slices.SortedFunc(slices.Values(answers), func(a, b Answer) int { return a.Played - b.Played }) {
		if err := advance(answer.Played); err != nil {
			return 0, err
		}
		if err := p.judge(answer, script.Ordered); errors.Is(err, ErrMismatch) && answer.Wrong != nil {
			answer.Wrong(err)
		} else if err != nil {
			return 0, err
		}
	}
	for err == nil && at < len(steps) && spent < budget {
		err = advance(max(at+1, len(script.Warm)))
	}
	return spent / time.Duration(max(1, reran)), err
}

// analyze gives SQLite's planner statistics, unless a recorded stream's own views could see them.
func analyze(script *workload.Script) string {
	if script.Tables == nil {
		return "SELECT 1"
	}
	return "ANALYZE"
}

// play makes consecutive tx steps one transaction, since nobody looks in between.
func (p *plain) play(ctx context.Context, steps []stream.Step) (err error) {
	for len(steps) > 0 && err == nil {
		step, n := &steps[0], 1
		switch step.Kind {
		case stream.Tx:
			for n < len(steps) && steps[n].Kind == stream.Tx {
				n++
			}
			err = p.Apply(ctx, steps[:n])
		case stream.Watch:
			p.views[step.Name] = plainView{*step, slices.Compact(slices.Sorted(slices.Values(word.FindAllString(strings.ToLower(step.SQL), -1))))}
			_, err = p.prepare(ctx, step.SQL)
		case stream.Unwatch:
			delete(p.views, step.Name)
		default:
			_, err = p.conn.ExecContext(ctx, step.SQL)
			err = atLine(step, err)
		}
		steps = steps[n:]
	}
	return err
}

// rerun times the queries that a step calls for. It cannot tell which tables an exec step changed.
func (p *plain) rerun(ctx context.Context, step *stream.Step) (_ time.Duration, err error) {
	due := slices.DeleteFunc(slices.Collect(maps.Values(p.views)), func(view plainView) bool {
		reads := func(c mutation.Change) bool { return slices.Contains(view.words, strings.ToLower(c.Target.Table)) }
		return step.Kind != stream.Exec && step.Name != view.Name && !slices.ContainsFunc(step.Changes, reads)
	})
	start := time.Now()
	for i := 0; i < len(due) && err == nil; i++ {
		_, err = p.Read(ctx, due[i].SQL, due[i].Args)
	}
	return time.Since(start), err
}

func (p *plain) judge(answer Answer, ordered bool) error {
	if len(answer.Views)+answer.Unopened != len(p.views) {
		return fmt.Errorf("%s has %d views open, and should have %d", answer.Who, len(answer.Views), len(p.views))
	}
	conn, err := sqlite.Open(p.path)
	if err != nil {
		return err
	}
	for name, result := range answer.Views {
		if err = Check(conn, p.views[name].SQL, p.views[name].Args, result, ordered); err != nil {
			err = fmt.Errorf("%s, view %q: %w", answer.Who, name, err)
			break
		}
	}
	return errors.Join(err, conn.Close())
}
