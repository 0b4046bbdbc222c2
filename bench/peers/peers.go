// Package peers plays workloads on the engines that run in Node. The scripts beside it hold each one's
// form of the queries and writes.
package peers

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/freshet-db/freshet/bench/measure"
	"github.com/freshet-db/freshet/bench/workload"
	"github.com/freshet-db/freshet/internal/stream"
)

// Peer is an engine from npm.
type Peer struct {
	Name, Title, Package string
	OnFile               bool // it is set against the SQLite store, and not the memory store
}

// All is every peer. Each has a script of its name.
var All = []Peer{
	{"rindle", "Rindle (wasm)", "@rindle/wasm", false},
	{"tanstack", "TanStack DB", "@tanstack/db", false},
	{"turso", "Turso", "@tursodatabase/database", true},
}

// ErrNoNode means that the peers cannot run on this machine.
var ErrNoNode = errors.New("node is not installed")

func dir() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Dir(file)
}

func command(ctx context.Context, input []byte, name string, args ...string) ([]byte, error) {
	var complaints bytes.Buffer
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir, cmd.Stdin, cmd.Stderr = dir(), bytes.NewReader(input), &complaints
	cmd.Env = append(os.Environ(), "NODE_ENV=production")
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w\n%s", name, strings.Join(args, " "), err, complaints.Bytes())
	}
	return output, nil
}

// Installed reports whether the peers can run without a download.
func Installed() bool {
	_, noNode := exec.LookPath("node")
	return noNode == nil && !slices.ContainsFunc(All, func(p Peer) bool {
		_, err := os.Stat(p.manifest())
		return err != nil
	})
}

func (p Peer) manifest() string {
	return filepath.Join(dir(), "node_modules", p.Package, "package.json")
}

// Install fetches the locked packages unless they are there, and returns the versions of Node and the peers.
func Install(ctx context.Context, peers []Peer) ([]string, error) {
	node, err := command(ctx, nil, "node", "--version")
	if errors.Is(err, exec.ErrNotFound) {
		return nil, ErrNoNode
	}
	if err == nil && !Installed() {
		_, err = command(ctx, nil, "npm", "ci", "--include=dev", "--ignore-scripts")
	}
	if err != nil {
		return nil, err
	}
	versions := []string{"Node " + strings.Trim(string(node), "v\r\n")}
	for _, p := range peers {
		var manifest struct{ Version string }
		text, err := os.ReadFile(p.manifest())
		if err == nil {
			err = json.Unmarshal(text, &manifest)
		}
		if err != nil {
			return nil, err
		}
		versions = append(versions, p.Package+" "+manifest.Version)
	}
	return versions, nil
}

// Outcome is how a peer did on a script.
type Outcome struct {
	measure.Answer
	Time       time.Duration `json:"nanoseconds"` // for a step
	Opened     int           // of the script's views, which is a few if all would take too long
	Opening    time.Duration // of those
	Refusal    string        // why it cannot open them; if set, nothing else is
	Unreadable string        // the error that it gave for their rows, in place of an answer
}

// Play times as many of a script's steps as fit in the budget.
func (p Peer) Play(ctx context.Context, script *workload.Script, budget time.Duration) (outcome Outcome, err error) {
	// No peer gets through many more steps than these, and reading them takes time.
	const opening, mostWarm, mostSteps = 25 * time.Second, 10_000, 50_000
	traffic := slices.Concat(script.Warm, script.Timed)
	traffic = traffic[:min(len(traffic), mostSteps)]
	load := slices.DeleteFunc(slices.Clone(script.Load), func(step stream.Step) bool { return step.Kind == stream.Exec })
	var schema strings.Builder
	for _, table := range script.Tables {
		schema.WriteString(table.DDL())
	}
	files, err := measure.TempDir()
	if err != nil {
		return outcome, err
	}
	defer os.RemoveAll(files)
	var input bytes.Buffer
	err = json.NewEncoder(&input).Encode(map[string]any{
		"tables": script.Tables, "schema": schema.String(), "dir": files,
		"load": len(load), "views": len(script.Views), "warm": min(len(script.Warm), mostWarm),
		"budget": budget.Milliseconds(), "opening": opening.Milliseconds(),
	})
	if err := errors.Join(err, workload.Write(&input, slices.Concat(load, script.Views, traffic))); err != nil {
		return outcome, err
	}
	output, err := command(ctx, input.Bytes(), "node", "--max-old-space-size=8192", p.Name+".js")
	if err == nil {
		err = json.Unmarshal(output, &outcome)
	}
	outcome.Who, outcome.Unopened = p.Title, len(script.Views)-outcome.Opened
	return outcome, err
}
