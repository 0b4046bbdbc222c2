package broker

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/freshet-db/freshet/ivm/replica/internal/primary"
)

// PieceSize is about how large each object of a snapshot is. The object store sends an object without
// waiting for the server, so small ones are what bounds memory at both ends.
const PieceSize = 1 << 20

// Snapshot names the objects that hold the primary's state as of one message.
type Snapshot struct {
	ID     string           `json:"id"`
	Seq    uint64           `json:"seq"`
	Epoch  string           `json:"epoch"`
	At     primary.Position `json:"at"`
	Time   time.Time        `json:"time"`
	Pieces int              `json:"pieces"`
	Bytes  int64            `json:"bytes"`
	Start  uint64           `json:"start"` // no part of it has a lower number in the object store's own stream
}

func (s *Snapshot) object(piece int) string { return fmt.Sprintf("%s/%d", s.ID, piece) }

// Shelf is the object store.
type Shelf struct {
	of      *Stream
	objects jetstream.ObjectStore
}

// Shelf opens the object store.
func (s *Stream) Shelf(ctx context.Context) (*Shelf, error) {
	objects, err := s.js.ObjectStore(ctx, s.name)
	return &Shelf{s, objects}, err
}

// backingOf names the stream in which an object store keeps everything.
func backingOf(name string) string { return "OBJ_" + name }

func (s *Shelf) backing(ctx context.Context) (jetstream.Stream, error) {
	return s.of.js.Stream(ctx, backingOf(s.of.name))
}

// Begin starts a snapshot of the state as of a message that ends a batch.
func (s *Shelf) Begin(ctx context.Context, seq uint64, head *Head) (Snapshot, error) {
	backing, err := s.backing(ctx)
	if err != nil {
		return Snapshot{}, err
	}
	return Snapshot{
		ID: rand.Text(), Seq: seq, Epoch: head.Epoch, At: head.To, Time: head.Time, Start: backing.CachedInfo().State.LastSeq + 1,
	}, nil
}

// Add stores a snapshot's next piece.
func (s *Shelf) Add(ctx context.Context, to *Snapshot, piece []byte) error {
	meta := jetstream.ObjectMeta{Name: to.object(to.Pieces), Opts: &jetstream.ObjectMetaOptions{ChunkSize: uint32(s.of.PartSize)}}
	err := transfer(ctx, len(piece), func(ctx context.Context) error {
		err := s.of.store(ctx, backingOf(s.of.name), len(piece), func() error {
			_, err := s.objects.Put(ctx, meta, bytes.NewReader(piece))
			return err
		})
		if err != nil {
			return err
		}
		// During an election Put resends chunks out of order, and still succeeds. Reading checks the digest.
		return s.read(ctx, meta.Name, io.Discard)
	})
	to.Pieces, to.Bytes = to.Pieces+1, to.Bytes+int64(len(piece))
	return err
}

// Piece returns one piece of a snapshot.
func (s *Shelf) Piece(ctx context.Context, from *Snapshot, piece int) ([]byte, error) {
	info, err := s.objects.GetInfo(ctx, from.object(piece))
	if err != nil {
		return nil, err
	}
	var data bytes.Buffer
	err = transfer(ctx, int(info.Size), func(ctx context.Context) error {
		data.Reset()
		return s.read(ctx, info.Name, &data)
	})
	return data.Bytes(), err
}

func (s *Shelf) read(ctx context.Context, name string, to io.Writer) error {
	// If Get is cancelled just as the first chunk arrives, the client leaves a goroutine blocked on that chunk.
	// So it has a moment to return an object, which can be closed.
	const grace = 250 * time.Millisecond
	deadline, _ := ctx.Deadline() // transfer sets one
	lenient, cancel := context.WithDeadline(context.WithoutCancel(ctx), deadline)
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })()
	object, err := s.objects.Get(lenient, name)
	if err != nil {
		return err
	}
	defer object.Close()
	_, err = io.Copy(to, object)
	return err
}

// transfer tries a few times, so that one lost server does not cost a whole snapshot.
func transfer(ctx context.Context, size int, try func(context.Context) error) (err error) {
	for attempt := range 3 {
		limited, cancel := context.WithTimeout(ctx, requestTimeout*time.Duration(2+size/PieceSize)<<attempt)
		err = try(limited)
		cancel()
		if err == nil || ctx.Err() != nil || errors.Is(err, ErrFull) {
			break
		}
	}
	return err
}

// Survey reports whether a new follower could start from a snapshot, and how many bytes of the
// stream, at an estimate, it would then have to read.
func (s *Shelf) Survey(ctx context.Context, snapshot *Snapshot) (usable bool, since int64, err error) {
	info, err := s.of.stream.Info(ctx)
	if err != nil {
		return false, 0, err
	}
	state := info.State
	if state.Msgs == 0 || state.FirstSeq > snapshot.Seq+1 || state.NumDeleted > 0 {
		return false, 0, nil
	}
	since = int64(state.Bytes / state.Msgs * (max(state.LastSeq, snapshot.Seq) - snapshot.Seq))
	for piece := 0; piece < snapshot.Pieces && err == nil; piece += max(1, snapshot.Pieces-1) { // limits take the ends
		_, err = s.objects.GetInfo(ctx, snapshot.object(piece))
	}
	if errors.Is(err, jetstream.ErrObjectNotFound) {
		return false, 0, nil
	}
	return err == nil, since, err
}
