// Package broker keeps batches in a JetStream stream, and snapshots in an object store of the same name.
package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// A request that goes to a server as it dies is never answered, so a short wait finds the next one sooner.
	requestTimeout = 2 * time.Second
	largestPart    = 256 << 10
	headRoom       = 1 << 10 // a server's limit on a message counts its headers
)

// Stream is an open stream. It is safe for concurrent use.
type Stream struct {
	js     jetstream.JetStream
	stream jetstream.Stream
	name   string
	// PartSize is the most data that one message takes.
	PartSize int
}

var validName = regexp.MustCompile(`^[\w-]{1,64}$`)

// CheckName refuses a name that a stream, a subject and a bucket cannot all have.
func CheckName(name string) error {
	if !validName.MatchString(name) {
		return fmt.Errorf("the stream name %q is not 1 to 64 letters, digits, dashes and underscores", name)
	}
	return nil
}

func subjectOf(name string) string { return "freshet." + name }

// Open opens a stream that exists.
func Open(ctx context.Context, nc *nats.Conn, name string) (*Stream, error) {
	js, err := jetstream.New(nc, jetstream.WithDefaultTimeout(requestTimeout))
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	s := &Stream{js: js, name: name}
	if s.stream, err = js.Stream(ctx, name); err != nil {
		return s, err
	}
	config := s.stream.CachedInfo().Config
	if !slices.Equal(config.Subjects, []string{subjectOf(name)}) {
		return nil, fmt.Errorf("%w: its subjects are %q", ErrForeign, config.Subjects)
	}
	limit := int(nc.MaxPayload())
	if config.MaxMsgSize > 0 {
		limit = min(limit, int(config.MaxMsgSize))
	}
	if limit < 2*headRoom {
		return nil, fmt.Errorf("%w: messages may have %d bytes, and need %d", ErrRefused, limit, 2*headRoom)
	}
	s.PartSize = min(limit-headRoom, largestPart)
	return s, nil
}

// Last returns the newest message and its number. If that message is gone, it returns only the number.
func (s *Stream) Last(ctx context.Context) (*Message, uint64, error) {
	info, err := s.stream.Info(ctx)
	if err != nil {
		return nil, 0, err
	}
	m, err := found(s.stream.GetLastMsgForSubject(ctx, subjectOf(s.name)))
	if m == nil || m.Seq < info.State.LastSeq {
		return nil, info.State.LastSeq, err
	}
	return m, m.Seq, nil
}

// Get returns a message, or nil if it is not there.
func (s *Stream) Get(ctx context.Context, seq uint64) (*Message, error) {
	return found(s.stream.GetMsg(ctx, seq))
}

func found(m *jetstream.RawStreamMsg, err error) (*Message, error) {
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return parse(m.Sequence, m.Header, m.Data)
}

// Append stores a message, provided that the stream's last is still the one numbered after. This is
// what fences off a publisher that has been replaced. After an error, the message may be stored or not.
func (s *Stream) Append(ctx context.Context, after uint64, head *Head, data []byte) error {
	header, err := head.header()
	if err != nil {
		return err
	}
	return s.store(ctx, s.name, len(data), func() error {
		_, err := s.js.PublishMsg(ctx, &nats.Msg{Subject: subjectOf(s.name), Header: header, Data: data},
			jetstream.WithExpectLastSequence(after))
		return err
	})
}

// ErrQuiet ends a Tail that has had no message for too long.
var ErrQuiet = errors.New("nothing is heard from a publisher")

// patience is how long a publisher with a lease may be silent: for three signs of life.
func patience(lease time.Duration) time.Duration { return max(lease*3/Beats, time.Second) }

// Tail passes each message from a number on to visit, and tells it whether more are waiting. It ends with
// visit's error, or when it has been quiet too long for the lease, which each publisher's messages set anew.
// Messages can be lost: visit must check their numbers.
func (s *Stream) Tail(ctx context.Context, from uint64, lease time.Duration, visit func(m *Message, waiting bool) error) error {
	// The library's ordered consumer would hide a reconnection, after which the stream may be another.
	consumer, err := s.stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: from, AckPolicy: jetstream.AckNonePolicy,
		Replicas: 1, MemoryStorage: true, InactiveThreshold: max(time.Minute, 2*patience(lease)),
	})
	if err != nil {
		return err
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout/10)
		defer cancel()
		_ = s.stream.DeleteConsumer(ctx, consumer.CachedInfo().Name) // or else it expires
	}()
	const ahead = 128 // parts: half of what a server lets a connection fall behind by
	messages, err := consumer.Messages(jetstream.PullMaxMessages(ahead))
	if err != nil {
		return err
	}
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Stop)()
	for {
		next, err := messages.Next(jetstream.NextMaxWait(patience(lease)))
		if errors.Is(err, nats.ErrTimeout) {
			return ErrQuiet
		} else if err != nil {
			return err
		}
		about, err := next.Metadata()
		if err != nil {
			return err
		}
		m, err := parse(about.Sequence.Stream, next.Headers(), next.Data())
		if err != nil {
			return err
		}
		if err := visit(m, about.NumPending > 0); err != nil {
			return err
		}
		lease = cmp.Or(m.Lease, lease) // one that leaves has none
	}
}
