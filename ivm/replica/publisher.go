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
	"github.com/freshet-db/freshet/ivm/internal/replication"
	"github.com/freshet-db/freshet/ivm/replica/internal/broker"
	"github.com/freshet-db/freshet/ivm/replica/internal/primary"
	"github.com/freshet-db/freshet/storage/publication"
	"github.com/freshet-db/freshet/storage/sqlitedb"
	"github.com/freshet-db/freshet/storage/upgrade"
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
	// StartOver has the stream and its followers take this file's rows, even if it is behind the stream or
	// unknown to it. They lose what the file lacks. Without it, the publisher stops with [ErrBehind] or
	// [ErrOtherDatabase].
	StartOver bool
}

// Publisher sends a file's commits to a stream, or stands by while another does.
type Publisher struct {
	worker
	options PublishOptions
	file    *sqlitedb.DB
	id      string
	resumed bool // the file was published to the stream already
	active  atomic.Bool

	// These are the worker's.
	source   *primary.Source // nil unless it is publishing, or was when NATS failed
	latest   *term
	shortage shortage
}

// Publish marks the file as published until [Unpin], and starts a publisher, which carries on from the
// stream's last batch. It does not wait for NATS, and neither do the application's writes.
// If the stream is another database's or the server will not make it, a mark that this call made is removed.
// The context bounds only the start. Close the publisher before db and nc.
func Publish(ctx context.Context, db *ivm.DB, nc *nats.Conn, options PublishOptions) (*Publisher, error) {
	if options.Replicas < 0 || options.Retain < 0 {
		return nil, errors.New("the replicas and the bytes to retain cannot be negative")
	}
	options.Tables = slices.Clone(options.Tables)
	options.Retain, options.Lease = cmp.Or(options.Retain, DefaultRetain), cmp.Or(options.Lease, 5*time.Second)
	if options.Lease < replication.RetryAfter {
		return nil, fmt.Errorf("a lease of %v is too short: the least is %v", options.Lease, replication.RetryAfter)
	}
	p := &Publisher{options: options, id: rand.Text()}
	err := p.init(nc, options.Stream)
	if err != nil {
		return nil, err
	}
	p.file, err = fileOf(db)
	if err != nil {
		return nil, err
	}
	if err := p.file.Read(ctx, p.inspect); err != nil {
		return nil, err
	}
	if p.file.ReadOnly() {
		return nil, ivm.ErrReadOnly
	}
	if !p.resumed {
		if err := p.file.Write(ctx, p.register); err != nil {
			return nil, err
		}
	}
	p.start(db, p.attempt, p.finish)
	return p, nil
}

// inspect only reads, so that a mistake in the options is found even on a read-only file.
func (p *Publisher) inspect(conn *sqlite.Conn) error {
	catalog, err := primary.Load(conn, p.options.Tables)
	if err != nil {
		return err
	}
	if len(catalog.Missing) > 0 {
		return fmt.Errorf("%w %q", ivm.ErrUnknownTable, catalog.Missing[0])
	}
	pinned, err := upgrade.Pinned(conn)
	if err != nil {
		return err
	}
	state, err := publication.Read(conn)
	p.resumed = len(pinned.Streams) > 0 || state.Find(p.stream) != nil
	return err
}

// register gives the file an identity, so that positions can be taken before NATS is reached.
func (p *Publisher) register(conn *sqlite.Conn) error {
	state, err := publication.Read(conn)
	if err != nil {
		return err
	}
	state.Add(p.stream)
	return state.Write(conn)
}

// upgradePinned removes the pins of format 1, if the file still has any. An engine that was using them may have gone since it was opened.
func upgradePinned(ctx context.Context, file *sqlitedb.DB) error {
	var pinned publication.State
	err := file.Read(ctx, func(conn *sqlite.Conn) (err error) {
		pinned, err = upgrade.Pinned(conn)
		return err
	})
	if err != nil || len(pinned.Streams) == 0 {
		return err
	}
	return upgrade.Run(ctx, file)
}

func fileOf(db *ivm.DB) (*sqlitedb.DB, error) {
	file := engine.Of(db).File()
	if file == nil {
		return nil, errors.New("only a SQLite file can be published, not the memory store")
	}
	return file, nil
}

// Unpin ends a file's publication to a stream, once its publishers are closed: it removes the stream's row
// from the publisher's table, the table with its last row, and the saved copy beside the file.
// The stream itself stays, and must be deleted or started over before the file is published to it again.
// A name that the file is not published under gives [ErrNotPinned].
func Unpin(ctx context.Context, db *ivm.DB, stream string) error {
	file, err := fileOf(db)
	if err != nil {
		return err
	}
	stream = cmp.Or(stream, DefaultStream)
	if err := upgradePinned(ctx, file); err != nil {
		return err
	}
	return unpin(ctx, file, stream)
}

func unpin(ctx context.Context, file *sqlitedb.DB, stream string) error {
	return file.Write(ctx, func(conn *sqlite.Conn) error {
		found, err := publication.Remove(conn, file.Path(), stream)
		if err == nil && !found {
			return fmt.Errorf("%w %q", ErrNotPinned, stream)
		}
		return err
	})
}

// Active reports whether this is the publisher that last wrote to the stream, as far as it knows.
func (p *Publisher) Active() bool { return p.active.Load() }

// Done is closed when the publisher has stopped. Close then tells why.
func (p *Publisher) Done() <-chan struct{} { return p.loop.Done() }

// Close stops the publisher and lets another take over at once. It saves a copy of the published tables
// beside the file, so that the next one needs no snapshot. It returns the error that had stopped the publisher,
// if any, and may be called twice.
func (p *Publisher) Close() error { return p.loop.Halt() }

// attempt waits for its turn, and publishes until something fails.
func (p *Publisher) attempt(ctx context.Context) error {
	defer p.leaveReplacedFile()
	p.leaveReplacedFile()
	out, err := broker.Create(ctx, p.nc, p.stream, p.options.Replicas)
	if err != nil {
		return network(err)
	}
	t := &term{Publisher: p, to: out}
	defer t.end()
	if err := t.await(ctx); err != nil {
		return err
	}
	if err := t.claim(ctx); err != nil {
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

func (p *Publisher) leaveReplacedFile() {
	if p.source != nil && p.source.Verify() != nil {
		p.closeSource()
	}
}

func (p *Publisher) closeSource() {
	if p.source != nil {
		p.source.Close()
		p.source = nil
	}
}

// finish undoes what a stopped publisher no longer needs.
func (p *Publisher) finish(cause error) error {
	defer p.closeSource()
	switch {
	case p.latest != nil:
		p.latest.leave()
	case !p.resumed && (errors.Is(cause, ErrOtherDatabase) || errors.Is(cause, broker.ErrRefused)):
		// An older mark stays: it may serve a stream of this name on another server.
		return unpin(context.Background(), p.file, p.stream)
	}
	return nil
}
