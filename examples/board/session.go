package main

import (
	"crypto/rand"
	"database/sql"
	"errors"
	"net/http"
	"strings"

	"github.com/freshet-db/freshet/ivm/live"
)

const sessionSchema = `CREATE TABLE IF NOT EXISTS session (token TEXT PRIMARY KEY, user TEXT NOT NULL);`

var errSignedOut = live.Refuse(http.StatusUnauthorized, "Sign in first.")

func token(r *http.Request) string {
	cookie, err := r.Cookie("board")
	if err != nil {
		return ""
	}
	return cookie.Value
}

// user looks the session up each time, so an open view notices when it has ended.
func (b *board) user(r *http.Request) (user string, err error) {
	err = b.db.SQL().QueryRowContext(r.Context(), `SELECT user FROM session WHERE token = ?`, token(r)).Scan(&user)
	if errors.Is(err, sql.ErrNoRows) {
		return "", errSignedOut
	}
	return user, err
}

// signIn stands for your own: it believes any name.
func (b *board) signIn(w http.ResponseWriter, r *http.Request) {
	token := rand.Text()
	_, err := b.db.SQL().ExecContext(r.Context(), `INSERT INTO session VALUES (?, ?)`, token, strings.TrimSpace(r.FormValue("user")))
	if failed(w, err) {
		return
	}
	http.SetCookie(w, &http.Cookie{Name: "board", Value: token, Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode})
	http.Redirect(w, r, "/", http.StatusSeeOther)
}

func (b *board) signOut(w http.ResponseWriter, r *http.Request) {
	_, err := b.db.SQL().ExecContext(r.Context(), `DELETE FROM session WHERE token = ?`, token(r))
	if failed(w, err) {
		return
	}
	b.views.End(func(open *http.Request) bool { return token(open) == token(r) })
	http.Redirect(w, r, "/", http.StatusSeeOther)
}
