package broker

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// The server's codes for settings that it refuses.
const (
	invalidConfig    = 10052
	subjectsOverlap  = 10065
	notClustered     = 10074
	maxBytesRequired = 10113
)

func hasCode(err error, codes ...jetstream.ErrorCode) bool {
	failure, ok := errors.AsType[*jetstream.APIError](err)
	return ok && slices.Contains(codes, failure.ErrorCode)
}

// Create opens a stream, and makes it and its object store if they are missing. Replicas of 0 means
// three on a cluster, and otherwise one.
func Create(ctx context.Context, nc *nats.Conn, name string, replicas int) (*Stream, error) {
	s, err := Open(ctx, nc, name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		err = s.createStream(ctx, replicas)
		if err == nil {
			s, err = Open(ctx, nc, name)
		}
	}
	if err == nil {
		err = s.ensureShelf(ctx)
	}
	if hasCode(err, invalidConfig, subjectsOverlap, notClustered) {
		return nil, fmt.Errorf("%w: %w", ErrRefused, err)
	}
	return s, markFull(err)
}

func (s *Stream) createStream(ctx context.Context, replicas int) error {
	if replicas == 0 && s.js.Conn().ConnectedClusterName() != "" {
		// A single leaf node reports a cluster's name too.
		if err := s.createStream(ctx, 3); !hasCode(err, notClustered) {
			return err
		}
	}
	return createSized(replicas, func(maxBytes int64, metadata map[string]string) error {
		// No limit may remove a batch. The publisher trims, since only it knows what a snapshot has made needless.
		_, err := s.js.CreateStream(ctx, jetstream.StreamConfig{
			Name: s.name, Subjects: []string{subjectOf(s.name)}, Replicas: replicas,
			MaxBytes: maxBytes, Metadata: metadata, Discard: jetstream.DiscardNew,
		})
		return err
	})
}

func (s *Stream) ensureShelf(ctx context.Context) error {
	if _, err := s.js.ObjectStore(ctx, s.name); !errors.Is(err, jetstream.ErrBucketNotFound) {
		return err
	}
	replicas := s.stream.CachedInfo().Config.Replicas
	return createSized(replicas, func(maxBytes int64, metadata map[string]string) error {
		_, err := s.js.CreateObjectStore(ctx, jetstream.ObjectStoreConfig{Bucket: s.name, Replicas: replicas, MaxBytes: maxBytes, Metadata: metadata})
		return err
	})
}

// createSized makes a stream with max_bytes if the account requires it, or if it is replicated: a server of a
// cluster that passes its own limit stops replicating, even purges, so a reservation has to be refused first.
func createSized(replicas int, create func(maxBytes int64, metadata map[string]string) error) error {
	if replicas <= 1 {
		if err := create(0, nil); !hasCode(err, maxBytesRequired) {
			return err
		}
	}
	return create(spareBytes, map[string]string{autoSizedKey: autoSized})
}
