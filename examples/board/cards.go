package main

import (
	"database/sql"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/freshet-db/freshet/ivm/live"
)

// The page chooses a card's id, so a request that is sent twice adds one card, and no id is used again.
const cardSchema = `
CREATE TABLE IF NOT EXISTS card (
  owner TEXT NOT NULL,
  id TEXT NOT NULL,
  title TEXT NOT NULL,
  status TEXT NOT NULL DEFAULT 'open',
  votes INTEGER NOT NULL DEFAULT 0,
  deleted BOOLEAN NOT NULL DEFAULT FALSE,
  PRIMARY KEY (owner, id)
);
CREATE INDEX IF NOT EXISTS card_by_votes ON card (owner, status, votes, id);`

type card struct {
	ID     string `json:"id"`
	Title  string `json:"title"`
	Status string `json:"status"`
	Votes  int    `json:"votes"`
}

const found = ` FROM card WHERE owner = :owner AND NOT deleted AND instr(fold(title), fold(:search)) `

func (b *board) queries() live.Queries {
	// A query takes the named arguments that it wants. The owner is never the page's to choose.
	args := func(r *http.Request, params url.Values) ([]any, error) {
		user, err := b.user(r)
		return []any{
			sql.Named("owner", user), sql.Named("search", params.Get("search")),
			sql.Named("status", params.Get("status")), sql.Named("limit", params.Get("limit")),
		}, err
	}
	return live.Queries{
		"Column": {Args: args, As: live.JSON[card](), SQL: `SELECT id, title, status, votes` + found +
			`AND status = :status ORDER BY votes DESC, id DESC LIMIT :limit`},
		"Totals": {Args: args, SQL: `SELECT :owner AS owner, count(*) FILTER (WHERE status = 'open') AS open,
			count(*) FILTER (WHERE status = 'active') AS active, count(*) FILTER (WHERE status = 'done') AS done` + found},
	}
}

var actions = map[string]string{
	"add":     `INSERT INTO card (owner, id, title) VALUES (:owner, :id, :title) ON CONFLICT DO UPDATE SET title = :title`,
	"vote":    `UPDATE card SET votes = votes + 1 WHERE owner = :owner AND id = :id AND NOT deleted`,
	"move":    `UPDATE card SET status = :status WHERE owner = :owner AND id = :id AND NOT deleted`,
	"delete":  `UPDATE card SET deleted = TRUE WHERE owner = :owner AND id = :id`,
	"restore": `UPDATE card SET deleted = FALSE WHERE owner = :owner AND id = :id`,
}

// write runs one of the actions. It tells nobody: the views do.
func (b *board) write(w http.ResponseWriter, r *http.Request) {
	user, err := b.user(r)
	action, title, status := r.PathValue("action"), strings.TrimSpace(r.FormValue("title")), r.FormValue("status")
	switch {
	case errors.Is(err, errSignedOut):
		http.Error(w, err.Error(), http.StatusUnauthorized)
	case failed(w, err):
	case actions[action] == "" || !slices.Contains([]string{"open", "active", "done"}, status):
		http.Error(w, "There is no such action or column.", http.StatusBadRequest)
	case action == "add" && (title == "" || utf8.RuneCountInString(title) > 200):
		http.Error(w, "A title has 1 to 200 characters.", http.StatusUnprocessableEntity)
	default:
		result, err := b.db.SQL().ExecContext(r.Context(), actions[action],
			sql.Named("owner", user), sql.Named("id", r.PathValue("id")), sql.Named("title", title), sql.Named("status", status))
		if failed(w, err) {
			return
		}
		if changed, _ := result.RowsAffected(); changed == 0 {
			http.Error(w, "That issue is no longer there.", http.StatusNotFound)
		}
	}
}
