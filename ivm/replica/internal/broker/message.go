package broker

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/freshet-db/freshet/ivm/replica/internal/primary"
)

// format numbers the layout of heads, records and snapshots. Every later one must keep formatHeader.
const (
	format       = "1"
	formatHeader = "Freshet-Format"
	headHeader   = "Freshet"
)

// Errors that trying again does not mend.
var (
	ErrForeign = errors.New("the stream belongs to another database")
	ErrFormat  = errors.New("the stream is in a format that this Freshet does not know")
	ErrRefused = errors.New("the server refuses the stream's settings")
)

// Message is one part of a batch. A batch with no data is a sign of life.
type Message struct {
	Seq uint64
	Head
	Data []byte
}

// Head is all that a publisher needs to carry on, and a follower to start. So either reads only the
// stream's last message, and nothing else has to be kept in step with the stream.
type Head struct {
	Source uint64 `json:"source,string"` // the primary's identity

	Publisher string        `json:"publisher"`
	Lease     time.Duration `json:"lease"` // how long others leave the stream to it; 0 once it has left

	// An epoch is a run of batches with nothing missed and one schema. The batch that Begins one has
	// no data: only a snapshot leads into it.
	Epoch  string `json:"epoch"`
	Begins bool   `json:"begins,omitzero"`
	Schema string `json:"schema"` // a digest of the definitions

	Part int              `json:"part,omitzero"`
	More bool             `json:"more,omitzero"` // the batch goes on in the next message, unless its publisher dies
	From primary.Position `json:"from"`
	To   primary.Position `json:"to"`   // the same as From until the last part
	Time time.Time        `json:"time"` // when the primary was at To

	// These tell whether a file has all that the stream does. A publisher that used triggers set neither.
	File string `json:"file,omitzero"` // tells the publisher's file from its copies
	Seal string `json:"seal,omitzero"` // what the publisher wrote to the file as it left

	Snapshot Snapshot `json:"snapshot,omitzero"` // the newest
}

// Beats is how many signs of life an idle publisher sends within its lease.
const Beats = 5

func (h *Head) header() (nats.Header, error) {
	text, err := json.Marshal(h)
	return nats.Header{formatHeader: {format}, headHeader: {string(text)}}, err
}

func parse(seq uint64, header nats.Header, data []byte) (*Message, error) {
	m := &Message{Seq: seq, Data: data}
	switch found := header.Get(formatHeader); found {
	case format:
	case "":
		return nil, fmt.Errorf("%w: Freshet did not write its message %d", ErrForeign, seq)
	default:
		return nil, fmt.Errorf("%w: message %d has format %q, not %s", ErrFormat, seq, found, format)
	}
	if err := json.Unmarshal([]byte(header.Get(headHeader)), &m.Head); err != nil {
		return nil, fmt.Errorf("%w: message %d: %w", ErrFormat, seq, err)
	}
	return m, nil
}
