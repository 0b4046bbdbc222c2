package postgres

import (
	"encoding/json"
	"errors"
	"strings"

	"github.com/jackc/pglogrepl"

	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/ivm/postgres/internal/catalog"
	"github.com/freshet-db/freshet/ivm/postgres/internal/server"
	"github.com/freshet-db/freshet/storage/mirror"
)

// format numbers the checkpoint and the mapping of types. A file of an older one is copied again.
const format = 1

// checkpoint is the point in a database's history that the copies are at. It is zero before the first copy.
type checkpoint struct {
	Format int                 `json:"format"`
	Source server.Identity     `json:"source"`
	Slot   string              `json:"slot"` // empty if it is temporary
	Tables catalog.Fingerprint `json:"tables"`
	Salt   uint64              `json:"salt"`
	// The copies were made at Copied, and have every commit before Reached. The server is never told more than a
	// file has stored, so a slot that is outside those two is not the one that the file has followed.
	Copied  pglogrepl.LSN `json:"copied"`
	Reached pglogrepl.LSN `json:"reached"`
	// Last is the last transaction taken in. A server that has been restored with its slot has another history
	// under the same positions, and gives itself away by not sending this again.
	Last commit `json:"last"`
}

type commit struct {
	At   pglogrepl.LSN `json:"at"`
	Time int64         `json:"time"` // in Unix microseconds
}

const checkpointPrefix = "postgres "

func (c checkpoint) encode() (mirror.Position, error) {
	text, err := json.Marshal(c)
	return mirror.Position(checkpointPrefix + string(text)), err
}

func (c *checkpoint) decode(stored mirror.Position) error {
	if stored == "" {
		return nil
	}
	text, ours := strings.CutPrefix(string(stored), checkpointPrefix)
	if !ours {
		return errors.New("the file follows a NATS stream: give another")
	}
	err := json.Unmarshal([]byte(text), c)
	return errors.Join(schema.CheckFormat("Postgres", c.Format, format), err)
}
