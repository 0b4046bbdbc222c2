package broker

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

// Everything here purges, which a full server allows. Deleting an object would store a message.

// Trim removes the messages and objects from before a snapshot, with whatever a dead publisher left half stored.
func (s *Shelf) Trim(ctx context.Context, keep *Snapshot) error {
	backing, err := s.backing(ctx)
	if err != nil {
		return err
	}
	// The store may have been made anew since, with other numbers.
	if _, err := s.objects.GetInfo(ctx, keep.object(0)); err == nil {
		if err := purgeBefore(ctx, backing, keep.Start); err != nil {
			return err
		}
	}
	return purgeBefore(ctx, s.of.stream, keep.Seq+1)
}

// purgeBefore removes the messages below a number. The server would take 0 to mean all of them.
func purgeBefore(ctx context.Context, stream jetstream.Stream, seq uint64) error {
	if seq <= 1 {
		return nil
	}
	return stream.Purge(ctx, jetstream.WithPurgeSequence(seq))
}

// Reclaim frees all but the newest snapshot and the batches since, or with all set, those too. The last
// message always stays, as it holds the publisher's position. If that is not the one numbered seq, another
// publisher is at work, and nothing is removed.
func (s *Stream) Reclaim(ctx context.Context, seq uint64, all bool) error {
	shelf, err := s.Shelf(ctx)
	if err != nil {
		return err
	}
	backing, err := shelf.backing(ctx)
	if err != nil {
		return err
	}
	// A purge cannot be fenced. But a publisher appends before it starts a snapshot, so a successor's lies past this.
	end := backing.CachedInfo().State.LastSeq
	last, lastSeq, err := s.Last(ctx)
	if err != nil || lastSeq != seq {
		return err
	}
	switch {
	case all:
		err = errors.Join(purgeBefore(ctx, backing, end+1), purgeBefore(ctx, s.stream, seq))
	case last == nil || last.Snapshot.ID == "":
		err = purgeBefore(ctx, backing, end+1)
	default:
		err = errors.Join(shelf.Trim(ctx, &last.Snapshot), shelf.dropAfter(ctx, backing, &last.Snapshot, end))
	}
	if err != nil {
		return err
	}
	return s.shrink(ctx)
}

// dropAfter removes the unfinished snapshots that follow one in the backing stream, up to the message numbered end.
func (s *Shelf) dropAfter(ctx context.Context, backing jetstream.Stream, keep *Snapshot, end uint64) error {
	// An object's last message describes it, under this subject.
	name := base64.URLEncoding.EncodeToString([]byte(keep.object(keep.Pieces - 1)))
	m, err := backing.GetLastMsgForSubject(ctx, fmt.Sprintf("$O.%s.M.%s", s.of.name, name))
	for err == nil {
		m, err = backing.GetMsg(ctx, m.Sequence+1, jetstream.WithGetMsgSubject(fmt.Sprintf("$O.%s.>", s.of.name)))
		if err != nil || m.Sequence > end {
			break
		}
		err = backing.Purge(ctx, jetstream.WithPurgeSubject(m.Subject))
	}
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil
	}
	return err
}
