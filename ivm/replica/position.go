package replica

import (
	"context"
	"errors"
	"fmt"

	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/replica/internal/primary"
)

// Position is a point in the primary's history. Its text can travel in a cookie or a header. Every
// follower has reached the zero Position.
type Position struct {
	source              uint64
	generation, commits int64
}

// PositionOf returns a position that includes every commit to the primary that has finished, whatever
// tables it touched. The publisher may be in another process, or stopped. It only reads.
func PositionOf(ctx context.Context, db *ivm.DB) (Position, error) {
	file, err := fileOf(db)
	if err != nil {
		return Position{}, err
	}
	var now primary.Position
	err = file.Read(ctx, func(conn *sqlite.Conn) (err error) {
		now, err = primary.Now(conn, file.Path())
		return err
	})
	if err != nil {
		return Position{}, err
	}
	if now.Source == 0 {
		return Position{}, errors.New("the database is not published")
	}
	return positionAt(now), nil
}

func positionAt(p primary.Position) Position { return Position{p.Source, p.Generation, p.Commits} }

func (p Position) includes(other Position) bool {
	return p.generation > other.generation || p.generation == other.generation && p.commits >= other.commits
}

const positionLayout = "%x-%d-%d"

// String returns the position's text.
func (p Position) String() string {
	return fmt.Sprintf(positionLayout, p.source, p.generation, p.commits)
}

// MarshalText returns what String does.
func (p Position) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText restores a position from its text.
func (p *Position) UnmarshalText(text []byte) error {
	var read Position
	_, _ = fmt.Sscanf(string(text), positionLayout, &read.source, &read.generation, &read.commits)
	if read.String() != string(text) {
		return fmt.Errorf("%.80q is not a position", text)
	}
	*p = read
	return nil
}
