package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/freshet-db/freshet/ivm/internal/replication"
	"github.com/freshet-db/freshet/ivm/postgres/internal/catalog"
	"github.com/freshet-db/freshet/ivm/postgres/internal/server"
)

const (
	pollEvery    = 200 * time.Millisecond // between looks at the catalog while no change comes
	queryTimeout = time.Minute            // of a query that waits for no lock
	closeTimeout = 5 * time.Second
)

// errGap means that the slot cannot go on from where the copies are.
var errGap = errors.New("the slot does not carry on from the copy")

// session is two connections: one for the copy and then the stream, and one for all else.
type session struct {
	*Follower
	conn        *pgx.Conn
	replication *pgconn.PgConn
	source      server.Identity
	slot        string
	request     catalog.Request
	catalog     *catalog.Catalog

	at      checkpoint // of the changes taken in so far
	awaited commit     // that the stream must begin with, unless it is zero
	discard bool       // no file can resume from the slot, so it goes when the session does
}

// open returns a session whose slot carries on from the copies.
func (f *Follower) open(ctx context.Context) (*session, error) {
	o := f.options
	s := &session{Follower: f, slot: cmp.Or(o.Slot, server.TemporaryName())}
	s.request = catalog.Request{
		Tables: o.Tables, Publication: cmp.Or(o.Publication, s.slot), Own: o.Publication == "",
		AllRows: o.AllRows, RoundNumerics: o.RoundNumerics, TextNumerics: o.TextNumerics, Salt: f.stored.Salt,
	}
	err := s.connect(ctx)
	if err == nil {
		err = s.prepare(ctx)
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *session) connect(ctx context.Context) (err error) {
	s.conn, err = server.Connect(ctx, s.config)
	if err != nil {
		return err
	}
	if err := server.CheckSettings(ctx, s.conn); err != nil {
		return err
	}
	if err := server.Claim(ctx, s.conn, s.slot); err != nil {
		return err
	}
	if err := server.Sweep(ctx, s.conn, s.slot); err != nil {
		return err
	}
	s.replication, s.source, err = server.ConnectReplication(ctx, s.conn)
	return err
}

func (s *session) publication() server.Publication {
	return server.Publication{Conn: s.conn, Name: s.slot}
}

func (s *session) prepare(ctx context.Context) error {
	if err := s.describe(ctx); err != nil {
		return err
	}
	if !s.started {
		if err := s.checkOptions(); err != nil {
			return errors.Join(err, s.publication().Prune(ctx, s.catalog.Leaves()))
		}
	}
	gap, err := s.resume(ctx)
	if gap == "" || err != nil {
		return err
	}
	if s.options.Slot != "" && s.stored.Format != 0 && !s.stale {
		s.log.Warn("freshet: the file cannot resume, so the tables are copied again", "cause", gap)
	}
	if s.stored.Slot != "" && s.stored.Slot != s.options.Slot {
		s.log.Warn("freshet: the file no longer uses its old slot, which holds WAL until it is dropped", "slot", s.stored.Slot)
	}
	return s.copyTables(ctx)
}

func (s *session) describe(ctx context.Context) error {
	described, err := catalog.Read(ctx, s.conn, s.request)
	if err != nil {
		return server.Advise(err, server.InsufficientPrivilege, "GRANT USAGE ON SCHEMA ... TO %s", catalog.Quote(s.config.User))
	}
	s.catalog = described
	return nil
}

func (s *session) checkOptions() error {
	if len(s.catalog.LeftOut) > 0 {
		return errors.Join(leftOut(s.catalog)...)
	}
	for _, name := range s.options.TextNumerics {
		if !s.catalog.HasNumeric(name) {
			return fmt.Errorf("%q is not a numeric column of a followed table, given as table.column", name)
		}
	}
	return nil
}

// resume takes up the stored checkpoint, or says why it cannot.
func (s *session) resume(ctx context.Context) (gap string, err error) {
	from := s.stored
	switch {
	case s.stale || from.Format != format || from.Slot != s.slot:
		return "it has not followed this slot", nil
	case from.Source != s.source:
		return "it has followed another database", nil
	case !from.Tables.Admits(s.catalog.Fingerprint):
		return "the tables have changed", nil
	}
	slots, err := server.Slots(ctx, s.conn, s.slot)
	if err != nil {
		return "", err
	}
	now, err := s.catalog.Stamp(ctx, s.conn)
	switch {
	case err != nil:
		return "", err
	case len(slots) == 0 || slots[0].Lost:
		return "its slot is lost", nil
	case slots[0].Confirmed > from.Reached:
		return "its slot has gone on without it", nil
	case slots[0].Confirmed < from.Copied || now.End < from.Reached:
		return "the server has gone back in time", nil
	}
	s.at = from
	s.at.Tables, s.at.Reached = s.catalog.Fingerprint, slots[0].Confirmed
	if from.Last.At >= s.at.Reached {
		s.awaited = from.Last
	}
	return "", nil
}

// flushTo lets the stream reach a position. Postgres sends only what it has flushed, and a quiet server can leave
// an open transaction's WAL unflushed for many seconds. A commit flushes all before it.
func (s *session) flushTo(ctx context.Context, position pglogrepl.LSN) error {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	_, err := s.conn.Exec(ctx, `SELECT pg_logical_emit_message(true, 'freshet', '') WHERE pg_current_wal_flush_lsn() < $1::text::pg_lsn`, position.String())
	return err
}

// check fails with catalog.ErrChanged unless the copies still fit the tables, once some transactions have
// ended. It returns the look that says so.
func (s *session) check(ctx context.Context, xids []uint32) (catalog.Stamp, error) {
	stamp, err := s.stamp(ctx)
	for pause := time.Duration(0); err == nil && !stamp.Sees(xids); pause = min(2*pause+50*time.Microsecond, pollEvery) {
		err = replication.Sleep(ctx, pause)
		if err == nil {
			stamp, err = s.stamp(ctx)
		}
	}
	if err != nil || s.catalog.Untouched(stamp) {
		return stamp, err
	}
	before := s.catalog
	if err := s.describe(ctx); err != nil {
		return stamp, err
	}
	if !before.Fingerprint.Admits(s.catalog.Fingerprint) {
		return stamp, catalog.ErrChanged
	}
	s.at.Tables = s.catalog.Fingerprint
	return s.catalog.Seen, nil // what the first look saw may have been undone since
}

func (s *session) stamp(ctx context.Context) (catalog.Stamp, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	return s.catalog.Stamp(ctx, s.conn)
}

// close leaves nothing on the server that no file needs. What it cannot remove, the next session's sweep does.
func (s *session) close() {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	if s.replication != nil {
		_ = s.replication.Close(ctx) // it may be broken
	}
	if s.conn == nil {
		return
	}
	if s.discard {
		if err := s.release(ctx); err != nil {
			s.log.Debug("freshet: could not tidy up on the server", "slot", s.slot, "error", err)
		}
	}
	_ = s.conn.Close(ctx)
}

func (s *session) release(ctx context.Context) error {
	if s.conn.IsClosed() { // as it is if a query was cancelled
		conn, err := server.Connect(ctx, s.config)
		if err != nil {
			return err
		}
		s.conn = conn
		if err := server.Claim(ctx, conn, s.slot); err != nil {
			return err
		}
	}
	_, err := server.Release(ctx, s.conn, s.slot)
	return err
}
