// Package demo is a small issue tracker with made-up traffic, to show views moving.
package demo

import (
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/freshet-db/freshet/ivm"
)

const schema = `
CREATE TABLE issue (
  id INTEGER PRIMARY KEY,
  title TEXT NOT NULL,
  status TEXT NOT NULL DEFAULT 'open', -- open, active or done
  assignee TEXT,
  votes INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE comment (
  id INTEGER PRIMARY KEY,
  issue_id INTEGER NOT NULL REFERENCES issue ON DELETE CASCADE,
  author TEXT NOT NULL,
  body TEXT NOT NULL
);
CREATE INDEX issue_by_votes ON issue (votes DESC, id);
CREATE INDEX issue_by_status ON issue (status, votes DESC, id);
CREATE INDEX comment_by_issue ON comment (issue_id, id);`

// The tracker's queries.
const (
	// Top is the five unfinished issues with the most votes, each with its two latest comments.
	Top = `SELECT id, title, votes,
  (SELECT json_group_array(json_object('author', author, 'body', body))
     FROM (SELECT * FROM comment WHERE issue_id = issue.id ORDER BY id DESC LIMIT 2)) AS comments
FROM issue WHERE status <> 'done' ORDER BY votes DESC, id LIMIT 5`

	// Totals is the number of issues and votes of each status.
	Totals = `SELECT status, count(*) AS issues, sum(votes) AS votes FROM issue GROUP BY status ORDER BY status`

	// Column is a board's column: the first issues of the status given, each with its two latest comments.
	Column = `SELECT id, title, assignee, votes,
  (SELECT json_group_array(json_object('id', id, 'author', author, 'body', body))
     FROM (SELECT * FROM comment WHERE issue_id = issue.id ORDER BY id DESC LIMIT 2)) AS comments
FROM issue WHERE status = :status ORDER BY votes DESC, id LIMIT 5`
)

// Pace is the time between two writes of Traffic.
const Pace = 600 * time.Millisecond

// Setup makes the tracker's tables in an empty SQLite database, and fills them.
func Setup(ctx context.Context, db *ivm.DB) error {
	if err := db.Define(ctx, schema); err != nil {
		return err
	}
	users := Users{rand.New(rand.NewPCG(1, 1))}
	return db.Update(ctx, func(ctx context.Context, tx *sql.Tx) (err error) {
		const issues, writes = 12, 70
		for i := 0; i < issues && err == nil; i++ {
			_, err = users.file(ctx, tx)
		}
		for i := 0; i < writes && err == nil; i++ {
			_, err = users.act(ctx, tx)
		}
		return err
	})
}

// Traffic writes to the tracker at a pace that the eye can follow. It returns nil when ctx ends.
func Traffic(ctx context.Context, db *ivm.DB) error {
	users := NewUsers()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(Pace):
		}
		if _, err := users.Write(ctx, db); err != nil && ctx.Err() == nil {
			return err
		}
	}
}

// Users make up writes, the same ones in every run.
type Users struct{ random *rand.Rand }

// NewUsers returns users who have yet to write.
func NewUsers() Users { return Users{rand.New(rand.NewPCG(2, 7))} }

// Write commits one transaction, and says what it was.
func (u Users) Write(ctx context.Context, db *ivm.DB) (what string, err error) {
	err = db.Update(ctx, func(ctx context.Context, tx *sql.Tx) error {
		what, err = u.act(ctx, tx)
		return err
	})
	return what, err
}

var (
	parts   = []string{"Search", "Export", "Login", "Sync", "Upload", "Billing", "Editor", "Inbox"}
	faults  = []string{"is slow", "times out", "drops accents", "hangs offline", "ignores Esc", "leaks memory", "needs undo"}
	remarks = []string{"Same here", "Fix is in review", "Only on mobile", "Logs attached", "Began last week", "Cannot reproduce", "Has a test now"}
)

func (u Users) pick(words []string) string { return words[u.random.IntN(len(words))] }

func (u Users) someone() string { return fmt.Sprintf("user-%d", 1+u.random.IntN(9)) }

func (u Users) file(ctx context.Context, tx *sql.Tx) (string, error) {
	title := u.pick(parts) + " " + u.pick(faults)
	_, err := tx.ExecContext(ctx, `INSERT INTO issue (title, votes) VALUES (?, ?)`, title, u.random.IntN(8))
	return fmt.Sprintf("%s files %q", u.someone(), title), err
}

// act mostly touches the leading issues, where it shows, and keeps the tables small however long it goes on.
func (u Users) act(ctx context.Context, tx *sql.Tx) (what string, err error) {
	const leading, keptDone = 7, 20
	var unfinished, id int
	if err := tx.QueryRowContext(ctx, `SELECT count(*) FROM issue WHERE status <> 'done'`).Scan(&unfinished); err != nil {
		return "", err
	}
	if unfinished < leading || unfinished < 2*leading && u.random.IntN(8) == 0 {
		return u.file(ctx, tx)
	}
	var status string
	err = tx.QueryRowContext(ctx, `SELECT id, status FROM issue WHERE status <> 'done' ORDER BY votes DESC, id LIMIT 1 OFFSET ?`,
		u.random.IntN(leading)).Scan(&id, &status)
	if err != nil {
		return "", err
	}
	switch who, dice := u.someone(), u.random.IntN(10); {
	case dice < 4:
		votes := 1 + u.random.IntN(4)
		_, err = tx.ExecContext(ctx, `UPDATE issue SET votes = votes + ? WHERE id = ?`, votes, id)
		return fmt.Sprintf("issue %d gains votes: +%d", id, votes), err
	case dice < 8:
		_, err = tx.ExecContext(ctx, `INSERT INTO comment (issue_id, author, body) VALUES (?, ?, ?)`, id, who, u.pick(remarks))
		return fmt.Sprintf("%s comments on issue %d", who, id), err
	case status == "open":
		_, err = tx.ExecContext(ctx, `UPDATE issue SET status = 'active', assignee = ? WHERE id = ?`, who, id)
		return fmt.Sprintf("%s takes up issue %d", who, id), err
	default:
		_, err = tx.ExecContext(ctx, `UPDATE issue SET status = 'done' WHERE id = ?1;
			DELETE FROM issue WHERE id IN (SELECT id FROM issue WHERE status = 'done' ORDER BY id DESC LIMIT -1 OFFSET ?2)`, id, keptDone)
		return fmt.Sprintf("%s closes issue %d", who, id), err
	}
}
