package publication

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

const (
	table  = "_freshet_publisher"
	format = 1 // every later one must keep the column of that name
)

// State is the table's content. A file that is not published has no Streams.
type State struct {
	Source     uint64 // the database's random identity
	Generation int64  // rises with each claim, of any stream
	Base       uint32 // the WAL's count of commits when the generation began
	LogSeq     int64  // the last entry of the trigger log that an upgrade removed
	Streams    []Stream
}

// Stream is one of the streams that a file is published to.
type Stream struct {
	Name  string
	Claim int64  // names the lock of the publisher that last took the stream; 0 if none has
	Seal  string // random, and written after the last batch by a publisher that stopped cleanly
}

// Read returns the state of a file.
func Read(conn *sqlite.Conn) (State, error) {
	rows, err := conn.Rows(`SELECT format, source, generation, base, log_seq, stream, claim, seal FROM main.` + table)
	const noSuchName = 1 // SQLITE_ERROR
	if sqlite.Code(err) == noSuchName {
		_, err = schema.CheckFormatColumn(conn, "publisher", table, format)
	}
	if err != nil {
		return State{}, err
	}
	var s State
	for _, row := range rows {
		if err := schema.CheckFormat("publisher", int(row[0].Int()), format); err != nil {
			return State{}, err
		}
		s.Source, s.Generation, s.Base, s.LogSeq = uint64(row[1].Int()), row[2].Int(), uint32(row[3].Int()), row[4].Int()
		s.Streams = append(s.Streams, Stream{row[5].Text(), row[6].Int(), row[7].Text()})
	}
	return s, nil
}

// Find returns a stream's entry, or nil.
func (s *State) Find(name string) *Stream {
	at := slices.IndexFunc(s.Streams, func(stream Stream) bool { return stream.Name == name })
	if at < 0 {
		return nil
	}
	return &s.Streams[at]
}

// Add returns a stream's entry, which it makes if there is none. A file without an identity gets one.
func (s *State) Add(name string) *Stream {
	s.Source = cmp.Or(s.Source, uint64(randomID()))
	if s.Find(name) == nil {
		s.Streams = append(s.Streams, Stream{Name: name})
	}
	return s.Find(name)
}

func randomID() int64 { return 1 + rand.Int64N(math.MaxInt64) }

// Write stores the state inside a write transaction. The table goes with the last stream.
func (s *State) Write(conn *sqlite.Conn) error {
	defer conn.SetCounters(conn.Counters()) // the connection is the application's too
	if len(s.Streams) == 0 {
		return conn.Script(`DROP TABLE IF EXISTS main.` + table)
	}
	err := conn.Script(`CREATE TABLE IF NOT EXISTS main.` + table + ` (format INTEGER, source INTEGER, generation INTEGER,
	base INTEGER, log_seq INTEGER, stream TEXT, claim INTEGER, seal TEXT); DELETE FROM main.` + table)
	if err != nil {
		return err
	}
	for _, stream := range s.Streams {
		err := conn.Exec(`INSERT INTO main.`+table+` VALUES (?, ?, ?, ?, ?, ?, ?, ?)`,
			value.Int(format), value.Int(int64(s.Source)), value.Int(s.Generation), value.Int(int64(s.Base)), value.Int(s.LogSeq),
			value.Text(stream.Name), value.Int(stream.Claim), value.Text(stream.Seal))
		if err != nil {
			return err
		}
	}
	return nil
}
