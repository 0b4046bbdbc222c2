// Package inspect serves a read-only page that shows what a database's engine is doing: its open views,
// their operators and the traffic through them, and indexes that would help.
//
// The page shows queries and their arguments, so mount it where only developers can reach it.
package inspect

import (
	"embed"
	"io/fs"
	"net/http"

	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/internal/web"
	"github.com/freshet-db/freshet/ivm"
)

//go:embed page
var embedded embed.FS

// Handler returns the page of a database. Mount it on any path that ends in a slash. Its figures are those
// of [ivm.DB.Stats], read once a second while the page is in sight. Every push is timed from this call on.
func Handler(db *ivm.DB) http.Handler {
	e := engine.Of(db)
	e.StartTiming()
	page, _ := fs.Sub(embedded, "page") // the name is valid
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !web.AllowOnlyReads(w, r) {
			return
		}
		if name := web.LastSegment(r); name != "stats.json" {
			web.ServeFile(w, r, page, name)
			return
		}
		web.ServeJSON(w, summarize(db.Stats(), e.Times()))
	})
}
