package primary

import (
	"fmt"
	"math"

	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/storage/publication"
	"github.com/freshet-db/freshet/storage/upgrade"
)

// Position is a state of a published file. The zero Position is "nothing seen yet".
//
// The trigger log of format 1 had the schema version as Generation, and its last entry as Commits. The text
// and the order are the same, so followers of either release read both.
type Position struct {
	Source     uint64
	Generation int64
	Commits    int64 // since the generation began

	stamp int64 // of the trigger log's last entry
}

const positionLayout = "1:%x:%d:%x:%d"

// String returns the position's text, which is empty for the zero Position.
func (p Position) String() string {
	if p == (Position{}) {
		return ""
	}
	return fmt.Sprintf(positionLayout, p.Source, p.Commits, p.stamp, p.Generation)
}

// MarshalText returns what String does.
func (p Position) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText restores a position from its text.
func (p *Position) UnmarshalText(text []byte) error {
	var read Position
	_, _ = fmt.Sscanf(string(text), positionLayout, &read.Source, &read.Commits, &read.stamp, &read.Generation)
	if read.String() != string(text) {
		return fmt.Errorf("%q is not a position in a stream", text)
	}
	*p = read
	return nil
}

// locate returns the position of the open snapshot, whose state is given.
func locate(conn *sqlite.Conn, s *publication.State) (Position, error) {
	wal, err := conn.SnapshotPosition()
	return Position{Source: s.Source, Generation: s.Generation, Commits: int64(wal.Commits - s.Base)}, err
}

// Now returns a position that includes every finished commit to the file at path, or the zero Position
// if it is not published. The connection must be in a new transaction.
func Now(conn *sqlite.Conn, path string) (Position, error) {
	pinned, err := upgrade.Pinned(conn)
	if err != nil || len(pinned.Streams) > 0 {
		return Position{Source: pinned.Source, Generation: pinned.Generation, Commits: pinned.LogSeq}, err
	}
	s, err := publication.Read(conn)
	if err != nil || len(s.Streams) == 0 {
		return Position{}, err
	}
	// SQLite's count starts again once all connections have closed. A publisher that still holds its lock
	// has had one open since before the generation began. Otherwise only the next generation is sure to be later.
	running, err := s.Running(path)
	if err != nil || !running {
		return Position{Source: s.Source, Generation: s.Generation, Commits: math.MaxInt64}, err
	}
	return locate(conn, &s)
}
