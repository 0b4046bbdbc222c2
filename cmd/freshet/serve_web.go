package main

import (
	"embed"
	"io/fs"
	"net/http"
	"path/filepath"

	"github.com/freshet-db/freshet/cmd/freshet/internal/queryfile"
	"github.com/freshet-db/freshet/internal/web"
)

//go:embed serve_web
var servePage embed.FS

// listing is what the page shows of a server.
type listing struct {
	File           string
	Token, Inspect bool
	Queries        []listedQuery
}

type listedQuery struct {
	Name, SQL, LeftOut string
	Line               int
	Params             []queryfile.Param
}

// mountPage serves the page at the root, which it shares with the stream of several views. Its files have a dot in
// their names, which no query has.
func (s *server) mountPage(mux *http.ServeMux, file *queryFile, views http.Handler) {
	list := listing{File: filepath.Base(file.path), Token: s.rules.Token != "", Inspect: s.inspect}
	for _, q := range file.queries {
		listed := listedQuery{Name: q.Name, SQL: q.Written, Line: q.Line, Params: q.Params}
		if q.LeftOut != nil {
			listed.LeftOut = q.LeftOut.Error()
		}
		list.Queries = append(list.Queries, listed)
	}
	mux.HandleFunc("GET /queries.json", func(w http.ResponseWriter, _ *http.Request) { web.ServeJSON(w, list) })

	files, _ := fs.Sub(servePage, "serve_web") // the name is valid
	page := func(w http.ResponseWriter, r *http.Request) { web.ServeFile(w, r, files, web.LastSegment(r)) }
	for _, name := range []string{"serve.css", "serve.js", "rows.js", "values.js", "base.css", "dom.js"} {
		mux.HandleFunc("GET /"+name, page)
	}
	mux.HandleFunc("/{$}", func(w http.ResponseWriter, r *http.Request) {
		if r.URL.RawQuery != "" || r.Method == http.MethodPost {
			views.ServeHTTP(w, r)
		} else if web.AllowOnlyReads(w, r) {
			page(w, r)
		}
	})
}
