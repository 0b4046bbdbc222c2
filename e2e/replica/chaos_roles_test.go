package replica_test

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/freshet-db/freshet/e2e/internal/natstest"
	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/replica"
)

// roleVariable turns the test binary into one of the chaos test's processes, so that it can be killed.
// Each ends when its standard input does.
const roleVariable = "FRESHET_CHAOS_ROLE"

type role struct {
	Kind, Name, Path string
	URL, Token       string // a server's URL lists its routes
	Port, RoutePort  int
}

const (
	accounts, opening = 100, 1000
	allAccounts       = `SELECT * FROM account ORDER BY id`
)

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

func play(text string) {
	var r role
	must(0, json.Unmarshal([]byte(text), &r))
	questions := make(chan string)
	go func() {
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			questions <- lines.Text()
		}
		os.Exit(0)
	}()
	if r.Kind == "server" {
		r.serve()
		select {}
	}
	nc := must(nats.Connect(r.URL, nats.Token(r.Token), nats.RetryOnFailedConnect(true),
		nats.MaxReconnects(-1), nats.ReconnectWait(100*time.Millisecond)))
	if r.Kind == "follower" {
		r.follow(nc, questions)
	}
	ctx := context.Background()
	db := must(ivm.Open(ctx, r.Path, ivm.BusyTimeout(natstest.Patience)))
	p := must(replica.Publish(ctx, db, nc, replica.PublishOptions{Replicas: 3, Lease: time.Second, Retain: 256 << 10}))
	<-p.Done()
	log.Fatal(p.Close())
}

func (r role) serve() {
	options := natstest.Options(r.Path)
	options.ServerName, options.Port, options.Authorization, options.MaxPayload = r.Name, r.Port, r.Token, 16<<10
	options.Cluster = server.ClusterOpts{Name: r.Token, Host: options.Host, Port: r.RoutePort}
	options.Routes = server.RoutesFromStr(r.URL)
	s := must(server.NewServer(options))
	s.Start()
	if !s.ReadyForConnections(natstest.Patience) {
		log.Fatal("the server has not started")
	}
}

// follow dies if the balances ever show another total. It answers each position with a digest of its rows there.
func (r role) follow(nc *nats.Conn, questions <-chan string) {
	ctx := context.Background()
	f := must(replica.Follow(ctx, nc, replica.FollowOptions{Path: r.Path}))
	// The moves change with every commit, so that each state is shown.
	total := must(ivm.Watch[struct{ Total, Moves int }](ctx, f.DB(), `SELECT sum(balance) AS total, sum(moves) AS moves FROM account`))
	go func() {
		moves := 0
		for update, err := range total.Updates(ctx) {
			shown := must(update, err).Rows()[0]
			if shown.Total != accounts*opening || shown.Moves < moves {
				log.Fatalf("after %d moves, the view shows %+v", moves, shown)
			}
			moves = shown.Moves
		}
	}()
	go func() {
		<-f.Done()
		log.Fatal(f.Close())
	}()
	for question := range questions {
		var position replica.Position
		must(0, position.UnmarshalText([]byte(question)))
		must(0, f.WaitFor(ctx, position))
		must(io.WriteString(os.Stdout, digest(must(watched(ctx, f.DB(), allAccounts)))+"\n"))
	}
}

func digest(rows []string) string {
	return fmt.Sprintf("%d rows, %x", len(rows), sha256.Sum256([]byte(strings.Join(rows, "\n"))))
}
