package measure

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"time"

	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

// Application is another process that writes a file, and knows nothing of Freshet.
type Application struct {
	cmd      *exec.Cmd
	in       io.WriteCloser
	outcomes *json.Decoder
}

type request struct {
	SQL   string
	Times int
}

// Outcome says when an application began a request, and when its last commit returned.
type Outcome struct {
	Began, Committed time.Time
	Error            string
}

const applicationEnv = "FRESHET_BENCH_APPLICATION"

// StartApplication starts this program again, as the application of a file.
func StartApplication(ctx context.Context, path string) (*Application, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	a := &Application{cmd: exec.CommandContext(ctx, program)}
	a.cmd.Env, a.cmd.Stderr = append(os.Environ(), applicationEnv+"="+path), os.Stderr
	if a.in, err = a.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	out, err := a.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	a.outcomes = json.NewDecoder(out)
	return a, a.cmd.Start()
}

// Run has a statement run some times, each a transaction. Its parameter, if any, is a number that never repeats.
func (a *Application) Run(statement string, times int) (outcome Outcome, err error) {
	if err := json.NewEncoder(a.in).Encode(request{statement, times}); err != nil {
		return outcome, err
	}
	if err = a.outcomes.Decode(&outcome); err == nil && outcome.Error != "" {
		err = errors.New(outcome.Error)
	}
	return outcome, err
}

// Close ends the process.
func (a *Application) Close() error { return errors.Join(a.in.Close(), a.cmd.Wait()) }

// ServeIfChild does an application's work and exits, if that is what the process was started for.
func ServeIfChild() {
	path := os.Getenv(applicationEnv)
	if path == "" {
		return
	}
	conn, err := sqlite.Open(path + "?_pragma=busy_timeout(60000)&_pragma=journal_mode(WAL)&_pragma=synchronous(NORMAL)")
	var serial int64
	for requests := json.NewDecoder(os.Stdin); ; {
		var r request
		if requests.Decode(&r) != nil {
			break
		}
		outcome := Outcome{Began: time.Now()}
		if err == nil {
			err = repeat(conn, r, &serial)
		}
		outcome.Committed = time.Now()
		if err != nil {
			outcome.Error = err.Error()
		}
		_ = json.NewEncoder(os.Stdout).Encode(outcome) // only if the benchmark has gone
	}
	if conn != nil {
		_ = conn.Close() // all is committed
	}
	os.Exit(0)
}

func repeat(conn *sqlite.Conn, r request, serial *int64) error {
	stmt, err := conn.Cached(r.SQL)
	if err != nil {
		return err
	}
	args := make(value.Row, len(stmt.Params()))
	for i := 0; i < r.Times && err == nil; i++ {
		*serial++
		for at := range args {
			args[at] = value.Int(*serial)
		}
		err = stmt.Each(args, nil)
	}
	return err
}
