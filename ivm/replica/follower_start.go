package replica

import (
	"context"
	"errors"
	"fmt"

	"github.com/freshet-db/freshet/ivm/replica/internal/broker"
	"github.com/freshet-db/freshet/ivm/replica/internal/mirror"
	"github.com/freshet-db/freshet/ivm/replica/internal/record"
)

var (
	errNoSnapshot = remote{errors.New("waiting for a publisher to make a snapshot")}
	errBehind     = remote{errors.New("the server has less of the stream than this follower")}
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
	case f.mark.Seq == 0:
		f.mu.Lock()
		f.goal = last.Time
		f.mu.Unlock()
		return f.load(ctx, in, last, 0)
	case last.Source != f.mark.Source:
		return fmt.Errorf("%w than this follower's: follow another stream, or start with a new file", ErrOtherDatabase)
	case f.reload:
		return f.load(ctx, in, last, 0)
	case last.Seq == f.mark.Seq && last.Epoch == f.mark.Epoch && last.To == f.mark.Position:
		return f.tail(ctx, in, last.Lease)
	case last.Seq <= f.mark.Seq && !last.Time.After(f.mark.Time):
		return errBehind // a deposed leader can still answer for a moment
	case last.Seq <= f.mark.Seq:
		return f.load(ctx, in, last, 0) // the stream has been made anew, or has lost its end
	}
	next, err := in.Get(ctx, f.mark.Seq+1)
	switch {
	case err != nil:
		return network(err)
	case next == nil || next.Begins:
		return f.load(ctx, in, last, f.mark.Seq)
	case !continues(f.mark, next) || next.Part > 0:
		return f.load(ctx, in, last, 0)
	}
	return f.tail(ctx, in, last.Lease)
}

// continues reports whether a message's batch starts from the state at a mark.
func continues(mark mirror.Mark, m *broker.Message) bool {
	return m.Epoch == mark.Epoch && m.From == mark.Position
}

// load replaces the store's content with the newest snapshot, provided that it is past a message.
func (f *Follower) load(ctx context.Context, in *broker.Stream, last *broker.Message, past uint64) error {
	s := &last.Snapshot
	if s.Seq <= past {
		return errNoSnapshot
	}
	shelf, err := in.Shelf(ctx)
	if err != nil {
		return network(err)
	}
	first, err := shelf.Piece(ctx, s, 0)
	if err != nil {
		return network(err)
	}
	definitions, err := record.DecodeDefinitions(first)
	if err != nil {
		return err
	}
	pieces := func(each func([]byte) error) error {
		for i := 1; i < s.Pieces; i++ {
			piece, err := shelf.Piece(ctx, s, i)
			if err != nil {
				return network(err)
			}
			if err := each(piece); err != nil {
				return err
			}
		}
		return nil
	}
	to := mirror.Mark{Source: last.Source, Epoch: s.Epoch, Seq: s.Seq, Position: s.At, Time: s.Time}
	if err := f.store.Load(ctx, mirror.Snapshot{Definitions: definitions, Pieces: pieces}, to); err != nil {
		return err
	}
	f.log.Info("freshet: loaded a snapshot", "bytes", s.Bytes)
	f.reload, f.snapshotID = false, s.ID
	f.advance(to, last.Lease/broker.Beats, 0, 1)
	return nil
}
