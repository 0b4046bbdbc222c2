// Package mirror applies snapshots and batches to a follower's store, each as one step.
package mirror

import (
	"context"
	"time"

	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/storage/capture"
)

// Mark is the place in a stream that a store's rows are at. The zero Mark is before any snapshot.
type Mark struct {
	Source   uint64           `json:"source,string"`
	Epoch    string           `json:"epoch"`
	Seq      uint64           `json:"seq"` // of the message that ended the last batch
	Position capture.Position `json:"position"`
	Time     time.Time        `json:"time"` // when the primary was there
}

// Snapshot is a whole state, whose rows are fetched a piece at a time.
type Snapshot struct {
	Definitions []schema.Definition
	Pieces      func(each func([]byte) error) error
}

// Store holds the followed tables. One goroutine may use it at a time. A call that fails changes nothing.
type Store interface {
	// Load replaces the followed tables and views.
	Load(ctx context.Context, snapshot Snapshot, to Mark) error
	// Apply makes the changes of whole batches, and returns their number.
	Apply(ctx context.Context, records []byte, to Mark) (int, error)
}

// atOnce is how many changes are decoded ahead, where they need not all be.
const atOnce = 1024
