package broker

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

// ErrFull means that a limit of the server, the account or the stream has refused a write.
var ErrFull = errors.New("JetStream has no room")

// The server's codes for a lack of room.
const (
	accountFull     = 10002
	serverFull      = 10023
	cannotReserve   = 10047
	storeFailed     = 10077 // for any reason; only its text tells which
	maxBytesTooHigh = 10122
)

func atMaxBytes(err error) bool {
	return hasCode(err, storeFailed) && strings.Contains(err.Error(), "maximum bytes exceeded")
}

func markFull(err error) error {
	if atMaxBytes(err) || hasCode(err, accountFull, serverFull, cannotReserve, maxBytesTooHigh) {
		return fmt.Errorf("%w: %w", ErrFull, err)
	}
	return err
}

// A stream's max_bytes is reserved, and so denied to the account's other streams. Where one is needed, it
// starts small and follows the content. The metadata tells such a limit from one that an operator chose.
const (
	spareBytes   = 64 << 10
	autoSizedKey = "freshet.max_bytes"
	autoSized    = "auto"
)

func isAutoSized(config *jetstream.StreamConfig) bool {
	return config.MaxBytes > 0 && config.Metadata[autoSizedKey] == autoSized
}

// store runs a write of some bytes to the named stream, and raises that stream's max_bytes as needed.
func (s *Stream) store(ctx context.Context, name string, size int, write func() error) error {
	for {
		refusal := write()
		if !atMaxBytes(refusal) {
			return markFull(refusal)
		}
		stream, err := s.js.Stream(ctx, name)
		if err != nil {
			return err
		}
		config := stream.CachedInfo().Config
		if !isAutoSized(&config) {
			return markFull(refusal)
		}
		if err := s.grow(ctx, config, int64(size)+headRoom); err != nil {
			return err
		}
	}
}

// grow raises max_bytes by a quarter or by what a write needs, whichever is more. If the server refuses,
// it settles for less, since what is unused below the old limit may make up the rest.
func (s *Stream) grow(ctx context.Context, config jetstream.StreamConfig, need int64) error {
	old := config.MaxBytes
	for step := max(old/4, need); ; step /= 2 {
		config.MaxBytes = old + step
		_, err := s.js.UpdateStream(ctx, config)
		err = markFull(err)
		if !errors.Is(err, ErrFull) || step < spareBytes {
			return err
		}
	}
}

// shrink gives back what the stream and the object store have reserved and do not use, so that either can have it.
func (s *Stream) shrink(ctx context.Context) error {
	for _, name := range []string{s.name, backingOf(s.name)} {
		stream, err := s.js.Stream(ctx, name)
		if err != nil {
			return err
		}
		info := stream.CachedInfo()
		enough := int64(info.State.Bytes) + spareBytes
		if !isAutoSized(&info.Config) || info.Config.MaxBytes <= enough {
			continue
		}
		info.Config.MaxBytes = enough
		// An account whose limit has been lowered may refuse even the smaller size.
		if _, err := s.js.UpdateStream(ctx, info.Config); err != nil && !hasCode(err, cannotReserve, maxBytesTooHigh) {
			return err
		}
	}
	return nil
}
