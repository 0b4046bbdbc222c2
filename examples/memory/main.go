// Memory keeps a live report over data that lives elsewhere: events from a feed go into the memory store.
//
//	go run ./examples/memory
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"strings"

	"github.com/freshet-db/freshet/ivm"
)

// feed stands for a queue, a webhook or another database's change log. As those may, it repeats an event.
const feed = `{"kind": "put", "job": {"id": 1, "queue": "email", "seconds": 4}}
{"kind": "put", "job": {"id": 2, "queue": "video", "seconds": 90}}
{"kind": "put", "job": {"id": 3, "queue": "email", "seconds": 6}}
{"kind": "put", "job": {"id": 3, "queue": "email", "seconds": 6}}
{"kind": "put", "job": {"id": 2, "queue": "video", "seconds": 5}}
{"kind": "done", "job": {"id": 2}}`

type job struct {
	ID      int64  `json:"id"`
	Queue   string `json:"queue"`
	Seconds int    `json:"seconds"`
}

type backlog struct {
	Queue         string
	Jobs, Seconds int
}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	db, err := ivm.OpenMemory(ctx, `CREATE TABLE job (id INTEGER PRIMARY KEY, queue TEXT NOT NULL, seconds INTEGER NOT NULL)`)
	if err != nil {
		return err
	}
	defer db.Close()
	view, err := ivm.Watch[backlog](ctx, db, `
		SELECT queue, count(*) AS jobs, sum(seconds) AS seconds
		  FROM job GROUP BY queue ORDER BY sum(seconds) DESC LIMIT 10`)
	if err != nil {
		return err
	}
	defer view.Close()

	for line := range strings.Lines(feed) {
		var event struct {
			Kind string
			Job  job
		}
		if err := json.Unmarshal([]byte(line), &event); err != nil {
			return err
		}
		// Both of these are harmless when an event comes twice.
		change := ivm.UpsertRow("job", event.Job)
		if event.Kind == "done" {
			change = ivm.DeleteRowIfPresent("job", map[string]any{"id": event.Job.ID})
		}
		if _, err := db.Apply(ctx, change); err != nil {
			return err
		}
		// The result is already up to date: reading it runs no query.
		rows, err := view.Rows(ctx)
		if err != nil {
			return err
		}
		fmt.Printf("%-4s job %d: %v\n", event.Kind, event.Job.ID, rows)
	}
	return nil
}
