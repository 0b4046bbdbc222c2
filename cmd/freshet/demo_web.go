package main

import (
	"context"
	"embed"
	"io/fs"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/freshet-db/freshet/cmd/freshet/internal/demo"
	"github.com/freshet-db/freshet/cmd/freshet/internal/queryfile"
	"github.com/freshet-db/freshet/internal/web"
	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/inspect"
	"github.com/freshet-db/freshet/ivm/live"
)

//go:embed demo_web
var demoPage embed.FS

// serveDemo serves a board of the demo's tracker beside the inspector, and writes to it until Ctrl-C.
func serveDemo(cmd *cobra.Command, db *ivm.DB) error {
	s := server{listen: "127.0.0.1:0"} // any port that is free
	if err := s.check(); err != nil {
		return err
	}
	s.rules.Token = "" // one that is set for another server should not lock a demo
	views, err := live.New(cmd.Context(), db, live.Queries{
		"Column": {SQL: demo.Column, Args: argsFromURL([]queryfile.Param{{Name: "status", Key: "status"}})},
		"Totals": {SQL: demo.Totals},
	}, live.Options{})
	if err != nil {
		return err
	}
	page, _ := fs.Sub(demoPage, "demo_web") // the name is valid
	mux := http.NewServeMux()
	mux.Handle("/live/", views)
	mux.Handle("/inspect/", inspect.Handler(db))
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) { web.ServeFile(w, r, page, web.LastSegment(r)) })
	return withTraffic(cmd.Context(), db, func(ctx context.Context) error { return s.run(ctx, cmd, mux) })
}
