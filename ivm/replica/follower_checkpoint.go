package replica

import (
	"encoding/json"
	"time"

	"github.com/freshet-db/freshet/ivm/replica/internal/broker"
	"github.com/freshet-db/freshet/ivm/replica/internal/primary"
	"github.com/freshet-db/freshet/storage/mirror"
)

// checkpoint is the place in a stream that a follower's rows are at. It is zero before any snapshot.
// A follower's file stores it as JSON.
type checkpoint struct {
	Source   uint64           `json:"source,string"`
	Epoch    string           `json:"epoch"`
	Seq      uint64           `json:"seq"` // of the message that ended the last batch
	Position primary.Position `json:"position"`
	Time     time.Time        `json:"time"` // when the primary was there
}

func (c checkpoint) encode() (mirror.Position, error) {
	text, err := json.Marshal(c)
	return mirror.Position(text), err
}

func (c *checkpoint) decode(stored mirror.Position) error {
	if stored == "" {
		return nil
	}
	return json.Unmarshal([]byte(stored), c)
}

// precedes reports whether a message's batch starts from the state at the checkpoint.
func (c checkpoint) precedes(m *broker.Message) bool {
	return m.Epoch == c.Epoch && m.From == c.Position
}
