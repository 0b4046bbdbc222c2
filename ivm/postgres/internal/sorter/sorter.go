// Package sorter sorts more rows than fit in memory, by merging sorted runs from a temporary file.
package sorter

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"io"
	"os"
	"slices"

	"github.com/freshet-db/freshet/internal/value"
)

// Sorter takes rows in any order, and gives them back once. It must be closed.
type Sorter struct {
	// RunBytes is about how much it holds in memory. Zero means all.
	RunBytes int

	records []byte // of the run in memory
	items   []item // one for each of those
	file    *os.File
	runs    []*io.SectionReader // of the file
	size    int64               // of the file
}

// record is the length of all that follows, the length of the key, the key and the row.
type record []byte

const lengthBytes = 4

func (r record) size() int { return lengthBytes + int(binary.BigEndian.Uint32(r)) }

func (r record) key() []byte { return r[2*lengthBytes:][:binary.BigEndian.Uint32(r[lengthBytes:])] }

func (r record) row() (value.Row, error) {
	d := value.Decoder{Data: r[2*lengthBytes+len(r.key()):]}
	row := d.Row()
	return row, d.Err
}

type item struct {
	prefix uint64 // of the key, which spares most comparisons a visit to the record
	at     int
}

// Add takes a row that is to be sorted by the bytes of a key. It keeps neither.
func (s *Sorter) Add(key []byte, row value.Row) error {
	var prefix [8]byte
	copy(prefix[:], key)
	at := len(s.records)
	s.items = append(s.items, item{binary.BigEndian.Uint64(prefix[:]), at})
	s.records = binary.BigEndian.AppendUint64(s.records, uint64(len(key)))
	s.records = value.AppendFlatRow(append(s.records, key...), row)
	binary.BigEndian.PutUint32(s.records[at:], uint32(len(s.records)-at-lengthBytes))
	if s.RunBytes == 0 || len(s.records) < s.RunBytes {
		return nil
	}
	return s.spill()
}

func (s *Sorter) record(i item) record {
	r := record(s.records[i.at:])
	return r[:r.size()]
}

func (s *Sorter) sort() {
	slices.SortFunc(s.items, func(a, b item) int {
		if a.prefix != b.prefix {
			return cmp.Compare(a.prefix, b.prefix)
		}
		return bytes.Compare(s.record(a).key(), s.record(b).key())
	})
}

const bufferBytes = 32 << 10

func (s *Sorter) spill() error {
	if s.file == nil {
		file, err := os.CreateTemp("", "freshet-sort-")
		if err != nil {
			return err
		}
		s.file = file
		_ = os.Remove(file.Name()) // so that it goes with the process, except on Windows, where Close removes it
	}
	s.sort()
	out := bufio.NewWriterSize(s.file, bufferBytes)
	for _, i := range s.items {
		_, _ = out.Write(s.record(i)) // Flush has the error
	}
	s.runs = append(s.runs, io.NewSectionReader(s.file, s.size, int64(len(s.records))))
	s.size += int64(len(s.records))
	s.records, s.items = s.records[:0], s.items[:0]
	return out.Flush()
}

// Drain gives each row to a function, in the order of the keys, until that fails.
func (s *Sorter) Drain(ctx context.Context, each func(key []byte, row value.Row) error) error {
	give := func(r record) error {
		row, err := r.row()
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		return each(r.key(), row)
	}
	if s.file != nil {
		return s.merge(give)
	}
	s.sort()
	for _, i := range s.items {
		if err := give(s.record(i)); err != nil {
			return err
		}
	}
	return nil
}

// Close removes the file, if there is one.
func (s *Sorter) Close() {
	if s.file != nil {
		_ = s.file.Close() // nothing in it is needed
		_ = os.Remove(s.file.Name())
	}
}
