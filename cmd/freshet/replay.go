package main

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/internal/replay"
	"github.com/freshet-db/freshet/storage"
)

type replayFlags struct {
	store, scratch, db string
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
	return cmd
}

func (f *replayFlags) run(cmd *cobra.Command, path string) (err error) {
	if f.store == "memory" && f.db != "" {
		return usagef("--db names a SQLite file, which --store memory has no use for")
	}
	input, _, err := openInput(cmd, path)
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
	e, err := f.open(cmd.Context(), engine.Config{Logger: newLogger(cmd)})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, e.Close()) }()
	out := bufio.NewWriterSize(cmd.OutOrStdout(), 64<<10)
	err = replay.Play(cmd.Context(), e, flushFirst{decodeText(input), out}, out, f.Options)
	return errors.Join(err, out.Flush())
}

func (f *replayFlags) open(ctx context.Context, config engine.Config) (*engine.Engine, error) {
	if f.scratch == "sqlite" {
		config.Scratch = func() (storage.Backend, error) { return storage.OpenSQLite(0) }
	}
	if f.store == "memory" {
		return engine.OpenMemory(config)
	}
	return engine.Open(ctx, f.db, config)
}

// flushFirst writes out what is buffered before it waits for input, which may depend on that output.
type flushFirst struct {
	input  io.Reader
	output *bufio.Writer
}

func (f flushFirst) Read(p []byte) (int, error) {
	_ = f.output.Flush() // the writer keeps its error for the next write
	return f.input.Read(p)
}
