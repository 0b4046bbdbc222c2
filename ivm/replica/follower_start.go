package replica

import (
	"context"
	"errors"
	"fmt"

	"github.com/freshet-db/freshet/ivm/internal/replication"
	"github.com/freshet-db/freshet/ivm/replica/internal/broker"
	"github.com/freshet-db/freshet/ivm/replica/internal/record"
	"github.com/freshet-db/freshet/storage/mirror"
)

var (
	errNoSnapshot = replication.Transient(errors.New("waiting for a publisher to make a snapshot"))
	errBehind     = replication.Transient(errors.New("the server has less of the stream than this follower"))
)

// attempt finds how the stream stands to the store, and either follows it or loads a snapshot. A nil
// result asks for another look.
func (f *Follower) attempt(ctx context.Context) error {
	in, err := broker.Open(ctx, f.nc, f.stream)
	if err != nil {
		return network(err)
	}
	last, _, err := in.Last(ctx)
	switch {
	case err != nil:
		return network(err)
	case last == nil:
		return errNoSnapshot
	case f.at.Seq == 0:
		f.mu.Lock()
		f.goal = last.Time
		f.mu.Unlock()
		return f.load(ctx, in, last, 0)
	case last.Source != f.at.Source && last.Source != f.at.Position.Source: // they differ once another file has started over
		return fmt.Errorf("%w than this follower's: follow another stream, or start with a new file", ErrOtherDatabase)
	case f.reload:
		return f.load(ctx, in, last, 0)
	case last.Seq == f.at.Seq && last.Epoch == f.at.Epoch && last.To == f.at.Position:
		return f.tail(ctx, in, last.Lease)
	case last.Seq <= f.at.Seq && !last.Time.After(f.at.Time):
		return errBehind // a deposed leader can still answer for a moment
	case last.Seq <= f.at.Seq:
		return f.load(ctx, in, last, 0) // the stream has been made anew, or has lost its end
	}
	next, err := in.Get(ctx, f.at.Seq+1)
	switch {
	case err != nil:
		return network(err)
	case next == nil || next.Begins:
		return f.load(ctx, in, last, f.at.Seq)
	case !f.at.precedes(next) || next.Part > 0:
		return f.load(ctx, in, last, 0)
	}
	return f.tail(ctx, in, last.Lease)
}

// load replaces the store's content with the newest snapshot, provided that it is past a message.
func (f *Follower) load(ctx context.Context, in *broker.Stream, last *broker.Message, past uint64) error {
	s := &last.Snapshot
	if s.Seq <= past {
		return errNoSnapshot
	}
	objects, err := in.Shelf(ctx)
	if err != nil {
		return network(err)
	}
	first, err := objects.Piece(ctx, s, 0)
	if err != nil {
		return network(err)
	}
	definitions, err := record.DecodeDefinitions(first)
	if err != nil {
		return err
	}
	to := checkpoint{Source: last.Source, Epoch: s.Epoch, Seq: s.Seq, Position: s.At, Time: s.Time}
	position, err := to.encode()
	if err != nil {
		return err
	}
	rows := func(tx mirror.Tx) (mirror.Position, error) {
		for i := 1; i < s.Pieces; i++ {
			piece, err := objects.Piece(ctx, s, i)
			if err != nil {
				return "", network(err)
			}
			if err := record.Decode(piece, tx.Write); err != nil {
				return "", err
			}
		}
		return position, nil
	}
	if err := f.copy.Store.Load(ctx, definitions, rows); err != nil {
		return err
	}
	f.log.Info("freshet: loaded a snapshot", "bytes", s.Bytes)
	f.reload, f.snapshotID = false, s.ID
	f.advance(to, last.Lease/broker.Beats, 0, 1)
	return nil
}
