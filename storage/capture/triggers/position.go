package triggers

import "fmt"

// Position is a point in a file's history. The zero Position is "nothing seen yet".
//
// Positions with the same Log are ordered by Seq, unless a Reset lies between them: a restored backup
// takes Seq back.
type Position struct {
	Log uint64 // the log's random identity; 0 if the file had none
	Seq int64  // the number of the log's last entry

	stamp  int64 // of that entry
	schema int64 // the schema version
	seen   bool
}

const positionLayout = "1:%x:%d:%x:%d"

// String returns the position's text, which is empty for the zero Position.
func (p Position) String() string {
	if !p.seen {
		return ""
	}
	return fmt.Sprintf(positionLayout, p.Log, p.Seq, p.stamp, p.schema)
}

// MarshalText returns what String does.
func (p Position) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText restores a position from its text.
func (p *Position) UnmarshalText(text []byte) error {
	read := Position{seen: len(text) > 0}
	_, _ = fmt.Sscanf(string(text), positionLayout, &read.Log, &read.Seq, &read.stamp, &read.schema)
	if read.String() != string(text) {
		return fmt.Errorf("%q is not a position in a change log", text)
	}
	*p = read
	return nil
}
