package replica

import (
	"context"
	"fmt"

	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/ivm"
	capture "github.com/freshet-db/freshet/storage/capture/triggers"
)

// Position is a point in the primary's history. Its text can travel in a cookie or a header. Every
// follower has reached the zero Position.
type Position struct {
	log         uint64
	schema, seq int64
}

// PositionOf returns a position that includes every commit to the primary that has finished, whatever
// tables it touched. The publisher may be in another process, or stopped.
func PositionOf(ctx context.Context, primary *ivm.DB) (p Position, err error) {
	err = primary.SQL().QueryRowContext(ctx, capture.HeadSQL).Scan(&p.log, &p.schema, &p.seq)
	const noSuchTable = 1 // SQLITE_ERROR
	if sqlite.Code(err) == noSuchTable {
		err = fmt.Errorf("the database is not published: %w", err)
	}
	return p, err
}

func positionAt(p capture.Position) Position { return Position{p.Log, p.Schema(), p.Seq} }

// includes compares schema versions first: a change of schema need not add to the log, and restoring a
// backup takes the log back.
func (p Position) includes(other Position) bool {
	return p.schema > other.schema || p.schema == other.schema && p.seq >= other.seq
}

const positionLayout = "%x-%d-%d"

// String returns the position's text.
func (p Position) String() string { return fmt.Sprintf(positionLayout, p.log, p.schema, p.seq) }

// MarshalText returns what String does.
func (p Position) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText restores a position from its text.
func (p *Position) UnmarshalText(text []byte) error {
	var read Position
	_, _ = fmt.Sscanf(string(text), positionLayout, &read.log, &read.schema, &read.seq)
	if read.String() != string(text) {
		return fmt.Errorf("%.80q is not a position", text)
	}
	*p = read
	return nil
}
