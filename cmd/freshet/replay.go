package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/freshet-db/freshet/cmd/freshet/internal/terminal"
	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/internal/stream/replay"
	"github.com/freshet-db/freshet/storage"
)

type replayFlags struct {
	store, scratch, db string
	verify             bool
	memory             budget
	replay.Options
}

func newReplayCommand() *cobra.Command {
	var f replayFlags
	cmd := &cobra.Command{
		Use:   "replay [flags] FILE",
		Short: "Run a stream of writes and views",
		Long: `Run a stream: JSON Lines that define tables, write rows, and open and print views.
FILE may be - for standard input. Each line is one of:

  {"exec": "CREATE TABLE t (id INTEGER PRIMARY KEY, n)"}
  {"tx": [{"insert": "t", "row": {"id": 1, "n": 5}}, {"delete": "t", "key": {"id": 1}}]}
  {"watch": "big", "query": "SELECT * FROM t WHERE n > ?", "args": [3]}
  {"print": "big"}
  {"unwatch": "big"}
  {"phase": "load"}`,
		Example: `  freshet replay --patches story.jsonl
  freshet replay --verify bug.jsonl
  freshet replay --store memory --timed workload.jsonl`,
		Args: needs(false, "FILE"),
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(cmd, args[0]) },
	}
	choice(cmd, &f.store, "store", "where tables live", "sqlite", "memory")
	choice(cmd, &f.scratch, "scratch", "where operators keep their state", "memory", "sqlite")
	cmd.Flags().StringVar(&f.db, "db", "", "use this SQLite `file`, new or not, instead of a temporary one")
	cmd.Flags().BoolVar(&f.Patches, "patches", false, "after each line, print a JSON Patch for each view that it changed")
	cmd.Flags().BoolVar(&f.KeepGoing, "keep-going", false, "print the error of a failed line, and go on")
	cmd.Flags().BoolVar(&f.Timed, "timed", false, "decode the whole stream first, so that phases time the engine alone")
	cmd.Flags().BoolVar(&f.verify, "verify", false, "after each line, compare every view with SQLite")
	f.memory.add(cmd)
	cmd.MarkFlagsMutuallyExclusive("timed", "verify")
	return cmd
}

func (f *replayFlags) run(cmd *cobra.Command, path string) (err error) {
	if f.store == "memory" && f.db != "" {
		return usagef("--db names a SQLite file, which --store memory has no use for")
	}
	input, size, err := openInput(cmd, path)
	if err != nil {
		return err
	}
	defer input.Close()
	if f.store == "sqlite" && f.db == "" { // not ":memory:", which is never synced
		dir, err := os.MkdirTemp("", "freshet-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		f.db = filepath.Join(dir, "replay.db")
	}
	config := engine.Config{Logger: newLogger(cmd)}
	if f.verify {
		f.Verifier = new(replay.Verifier)
		if f.store == "memory" {
			config.Record = f.Verifier.Mirror
		}
		defer func() { err = errors.Join(err, f.Verifier.Close()) }()
	}
	e, err := f.open(cmd.Context(), config)
	if err != nil {
		return err
	}
	err = errors.Join(f.play(cmd, e, input, size), e.Close())
	if err == nil && f.verify {
		cmd.PrintErrln(verdict(f.Verifier))
	}
	return err
}

func (f *replayFlags) play(cmd *cobra.Command, e *engine.Engine, input io.Reader, size int64) error {
	progress := terminal.StartProgress(cmd.ErrOrStderr(), "replaying")
	defer progress.Stop()
	f.Progress = progress.Set
	out, read := bufio.NewWriterSize(progress.Around(cmd.OutOrStdout()), 64<<10), 0
	source := readerFunc(func(p []byte) (int, error) {
		// Whoever feeds the stream may be waiting for its output. The writer keeps an error for the next write.
		_ = out.Flush()
		if size > 0 && !f.Timed {
			progress.Set(float64(read) / float64(size))
		}
		n, err := input.Read(p)
		read += n
		return n, err
	})
	err := replay.Play(cmd.Context(), e, decodeText(source), out, f.Options)
	return cmp.Or(err, out.Flush())
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func verdict(v *replay.Verifier) string {
	text := fmt.Sprintf("No difference from SQLite. Results compared: %d.", v.Checked)
	if v.Open > 0 {
		text += fmt.Sprintf(" In %d of them, SQL leaves values open that could not be compared.", v.Open)
	}
	return text
}

func (f *replayFlags) open(ctx context.Context, config engine.Config) (*engine.Engine, error) {
	config.MemoryBudget = int64(f.memory)
	if f.scratch == "sqlite" {
		config.Scratch = func() (storage.Backend, error) { return storage.OpenSQLite(storage.CachedRows) }
	}
	if f.store == "memory" {
		return engine.OpenMemory(config)
	}
	return engine.Open(ctx, f.db, config)
}
