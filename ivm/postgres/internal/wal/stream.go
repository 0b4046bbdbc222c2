// Package wal reads a logical replication stream, and tells the server how far it may forget.
package wal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/freshet-db/freshet/ivm/postgres/internal/catalog"
)

const (
	// These bound what is read ahead.
	batchBytes = 32 << 10
	batches    = 8

	// A server that stays silent this long, though it is asked for a reply, is taken to be gone.
	silence = 2 * time.Minute
)

// Event is a message of pgoutput's or, if that is nil, a keepalive.
type Event struct {
	Message   pglogrepl.Message
	Keepalive pglogrepl.PrimaryKeepaliveMessage
}

// Stream has one goroutine that reads and one that reports, so the server hears from it however long a change takes to apply.
type Stream struct {
	// Events gives what has arrived together. It is closed when the stream fails.
	Events <-chan []Event

	conn          *pgconn.PgConn
	pacer         pacer
	inTransaction bool  // as far as the reader has got
	err           error // set before Events is closed
	confirmed     atomic.Uint64
	urged         chan struct{}
	closing       chan struct{}
	running       sync.WaitGroup
}

// Start takes over a replication connection, and asks for the transactions that commit at or after from. While
// they come faster than one a pace, they are gathered into batches at that pace.
func Start(ctx context.Context, conn *pgconn.PgConn, slot, publication string, from pglogrepl.LSN, pace time.Duration) (*Stream, error) {
	every, err := reportInterval(ctx, conn)
	if err != nil {
		return nil, err
	}
	err = pglogrepl.StartReplication(ctx, conn, slot, from, pglogrepl.StartReplicationOptions{
		Mode:       pglogrepl.LogicalReplication,
		PluginArgs: []string{"proto_version '1'", "publication_names '" + strings.ReplaceAll(catalog.Quote(publication), "'", "''") + "'"},
	})
	if err != nil {
		return nil, err
	}
	events := make(chan []Event, batches)
	s := &Stream{Events: events, conn: conn, pacer: pacer{every: pace}, urged: make(chan struct{}, 1), closing: make(chan struct{})}
	s.running.Go(func() {
		defer close(events)
		s.err = s.read(events)
	})
	s.running.Go(func() { s.report(every) })
	return s, nil
}

func reportInterval(ctx context.Context, conn *pgconn.PgConn) (time.Duration, error) {
	results, err := conn.Exec(ctx, "SELECT setting FROM pg_settings WHERE name = 'wal_sender_timeout'").ReadAll()
	if err != nil {
		return 0, err
	}
	timeout, err := strconv.Atoi(string(results[0].Rows[0][0]))
	if timeout == 0 {
		return time.Second, err
	}
	return min(time.Second, time.Duration(timeout)*time.Millisecond/4), err
}

// Err returns why Events was closed.
func (s *Stream) Err() error { return s.err }

// read passes on batches until the stream fails or is closed.
func (s *Stream) read(events chan<- []Event) error {
	for {
		batch, full, err := s.readBatch()
		if err != nil {
			return err
		}
		hasChanges := slices.ContainsFunc(batch, func(e Event) bool { return e.Message != nil })
		select {
		case events <- batch:
		case <-s.closing:
			return nil
		}
		if hasChanges && !full {
			s.pacer.wait()
		}
	}
}

// readBatch reads up to the end of the last transaction that has begun to arrive, or until the batch is full. It goes
// to the frontend, since the connection's own methods may not be used while another goroutine writes.
func (s *Stream) readBatch() (batch []Event, full bool, err error) {
	frontend := s.conn.Frontend()
	for size := 0; size < batchBytes; {
		drained := frontend.ReadBufferLen() == 0
		if drained && len(batch) > 0 && !s.inTransaction {
			return batch, false, nil
		}
		if drained || len(batch) == 0 {
			_ = s.conn.Conn().SetReadDeadline(time.Now().Add(silence)) // it fails only if reading does
		}
		received, err := frontend.Receive()
		if err != nil {
			return nil, false, fmt.Errorf("reading changes: %w", err)
		}
		switch received := received.(type) {
		case *pgproto3.ErrorResponse:
			return nil, false, pgconn.ErrorResponseToPgError(received)
		case *pgproto3.CopyDone, *pgproto3.CommandComplete:
			return nil, false, errors.New("the server has ended the stream")
		case *pgproto3.CopyData:
			event, err := parse(received.Data)
			if err != nil {
				return nil, false, err
			}
			batch, size = append(batch, event), size+len(received.Data)
			switch event.Message.(type) {
			case *pglogrepl.BeginMessage:
				s.inTransaction = true
			case *pglogrepl.CommitMessage:
				s.inTransaction = false
			}
		}
	}
	return batch, true, nil
}

func parse(data []byte) (e Event, err error) {
	if data[0] == pglogrepl.PrimaryKeepaliveMessageByteID {
		e.Keepalive, err = pglogrepl.ParsePrimaryKeepaliveMessage(data[1:])
		return e, err
	}
	record, err := pglogrepl.ParseXLogData(data[1:])
	if err == nil {
		e.Message, err = pglogrepl.Parse(record.WALData)
	}
	return e, err
}

// Confirm lets the server forget what lies before a position. It is told with the next report.
func (s *Stream) Confirm(position pglogrepl.LSN) { s.confirmed.Store(uint64(position)) }

// Reply sends a report now.
func (s *Stream) Reply() {
	select {
	case s.urged <- struct{}{}:
	default:
	}
}

func (s *Stream) report(every time.Duration) {
	ticker := time.NewTicker(every)
	defer ticker.Stop()
	defer s.conn.Conn().Close()
	for open := true; open; {
		var status pglogrepl.StandbyStatusUpdate
		select {
		case <-ticker.C:
			status.ReplyRequested = true
		case <-s.urged:
		case <-s.closing:
			open = false
		}
		status.WALWritePosition = pglogrepl.LSN(s.confirmed.Load())
		_ = pglogrepl.SendStandbyStatusUpdate(context.Background(), s.conn, status) // the reader meets the cause
	}
	s.conn.Frontend().Send(&pgproto3.Terminate{})
	_ = s.conn.Frontend().Flush() // it only spares the server's log a line
}

// Close sends a last report, and closes the connection.
func (s *Stream) Close() {
	_ = s.conn.Conn().SetWriteDeadline(time.Now().Add(time.Second)) // it may be closed
	close(s.closing)
	s.running.Wait()
}
