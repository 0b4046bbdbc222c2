package replica

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/replica/internal/broker"
	"github.com/freshet-db/freshet/ivm/replica/internal/primary"
	capture "github.com/freshet-db/freshet/storage/capture/triggers"
	"github.com/freshet-db/freshet/storage/sqlitedb"
)

// DefaultRetain is the bytes of batches between snapshots, unless an option gives another number.
const DefaultRetain = 64 << 20

// PublishOptions are the settings of [Publish]. The zero value has the defaults.
type PublishOptions struct {
	// Stream names the stream and its object store. The default is [DefaultStream].
	Stream string
	// Tables are the tables and views to publish. The default is all of them, those made later too,
	// except virtual tables.
	Tables []string
	// Replicas is the number of copies that a new stream has: by default 3 on a cluster, and otherwise 1.
	Replicas int
	// Retain is the bytes of batches after which a new snapshot is made, unless the last snapshot is
	// larger. The stream reaches back to the snapshot before the newest. The default is [DefaultRetain].
	Retain int64
	// Lease is how long a publisher may be silent before another takes over. The default is 5 seconds.
	Lease time.Duration
}

// Publisher sends a file's commits to a stream, or stands by while another does.
type Publisher struct {
	worker
	options PublishOptions
	file    *sqlitedb.DB
	id      string
	resumed bool // the file had this stream's pin already
	active  atomic.Bool

	// These are the worker's.
	latest   *term
	shortage shortage
}

// Publish has the chosen tables captured from now until [Unpin], and starts a publisher, which carries on
// from the stream's last batch. It does not wait for NATS, and neither do the application's writes.
// If the stream is another database's or the server will not make it, capture that this call began is ended.
// The context bounds only the start. Close the publisher before db and nc.
func Publish(ctx context.Context, db *ivm.DB, nc *nats.Conn, options PublishOptions) (*Publisher, error) {
	if options.Replicas < 0 || options.Retain < 0 {
		return nil, errors.New("the replicas and the bytes to retain cannot be negative")
	}
	options.Tables = slices.Clone(options.Tables)
	options.Retain, options.Lease = cmp.Or(options.Retain, DefaultRetain), cmp.Or(options.Lease, 5*time.Second)
	if options.Lease < retryAfter {
		return nil, fmt.Errorf("a lease of %v is too short: the least is %v", options.Lease, retryAfter)
	}
	p := &Publisher{options: options, id: rand.Text()}
	err := p.init(nc, options.Stream)
	if err != nil {
		return nil, err
	}
	if p.file, err = fileOf(db); err != nil {
		return nil, err
	}
	if err := p.checkTables(ctx); err != nil {
		return nil, err
	}
	err = p.file.Write(ctx, func(conn *sqlite.Conn) (err error) {
		if p.resumed, err = capture.Pinned(conn, pinOf(p.stream)); err != nil {
			return err
		}
		_, err = primary.Pin(conn, pinOf(p.stream), options.Tables)
		return err
	})
	if err != nil {
		return nil, err
	}
	p.start(db, p.attempt, p.finish)
	return p, nil
}

// checkTables only reads, so that a mistake in the options is found even on a read-only file.
func (p *Publisher) checkTables(ctx context.Context) error {
	if err := p.file.Follow(ctx); err != nil {
		return err
	}
	conn, err := p.file.Connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	catalog, err := primary.Load(conn, p.options.Tables)
	if err == nil && len(catalog.Missing) > 0 {
		err = fmt.Errorf("%w %q", ivm.ErrUnknownTable, catalog.Missing[0])
	}
	return err
}

func fileOf(db *ivm.DB) (*sqlitedb.DB, error) {
	file := engine.Of(db).File()
	if file == nil {
		return nil, errors.New("only a SQLite file can be published, not the memory store")
	}
	return file, nil
}

func pinOf(stream string) string { return "stream " + stream }

// Unpin ends the capture that [Publish] keeps in place for a stream, once its publishers are closed.
// The stream itself stays, and must be deleted before the file is published under that name again.
// A name that the file is not published under gives [ErrNotPinned].
func Unpin(ctx context.Context, db *ivm.DB, stream string) error {
	file, err := fileOf(db)
	if err != nil {
		return err
	}
	stream = cmp.Or(stream, DefaultStream)
	return file.Write(ctx, func(conn *sqlite.Conn) error {
		if pinned, err := capture.Pinned(conn, pinOf(stream)); !pinned {
			return cmp.Or(err, fmt.Errorf("%w %q", ErrNotPinned, stream))
		}
		return capture.Unpin(conn, pinOf(stream))
	})
}

// Active reports whether this is the publisher that last wrote to the stream, as far as it knows.
func (p *Publisher) Active() bool { return p.active.Load() }

// Done is closed when the publisher has stopped. Close then tells why.
func (p *Publisher) Done() <-chan struct{} { return p.done }

// Close stops the publisher and lets another take over at once. Capture stays, so that the next one
// misses nothing. It returns the error that had stopped the publisher, if any, and may be called twice.
func (p *Publisher) Close() error { return p.halt() }

// attempt waits for its turn, and publishes until something fails.
func (p *Publisher) attempt(ctx context.Context) error {
	out, err := broker.Create(ctx, p.nc, p.stream, p.options.Replicas)
	if err != nil {
		return network(err)
	}
	if err := p.file.Follow(ctx); err != nil {
		return err
	}
	t := &term{Publisher: p, to: out, log: capture.NewReader()}
	if t.conn, err = p.file.Connect(); err != nil {
		return err
	}
	defer t.end()
	if err := t.await(ctx); err != nil {
		return err
	}
	p.latest = t
	if err := t.makeRoom(ctx); err != nil {
		return err
	}
	err = t.run(ctx)
	if isFull(err) {
		t.noteShortage(ctx)
	}
	return err
}

// finish undoes what a stopped publisher no longer needs.
func (p *Publisher) finish() {
	switch {
	case p.latest != nil:
		p.leave()
	case !p.resumed && (errors.Is(p.err, ErrOtherDatabase) || errors.Is(p.err, broker.ErrRefused)):
		// An older pin stays: it may serve a stream of this name on another server.
		p.err = errors.Join(p.err, p.file.Write(context.Background(), func(conn *sqlite.Conn) error {
			return capture.Unpin(conn, pinOf(p.stream))
		}))
	}
}

// leave gives up the lease. If that fails, it runs out.
func (p *Publisher) leave() {
	ctx, cancel := context.WithTimeout(context.Background(), min(p.options.Lease, 10*time.Second))
	defer cancel()
	for out := p.latest.to; p.nc.IsConnected(); {
		last, seq, _ := out.Last(ctx)
		if last == nil || last.Publisher != p.id || last.Lease == 0 {
			return
		}
		head := last.Head
		head.Lease, head.Begins, head.Part, head.More, head.From = 0, false, 0, false, head.To
		// A message that was on its way when the publisher stopped can still get in first.
		if out.Append(ctx, seq, &head, nil) == nil || sleep(ctx, retryAfter) != nil {
			return
		}
	}
}
