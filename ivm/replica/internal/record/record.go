// Package record encodes what a publisher sends: definitions, and changes to rows with their exact values.
//
// A record is one byte for its kind, then its content in the codec of package value. The broker's
// format number covers this layout.
package record

import (
	"encoding/binary"
	"fmt"

	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage/mirror"
)

const (
	kindTable  = 'T' // the name of the table that the next records are about
	kindPut    = 'P' // a whole row
	kindDelete = 'D' // a key
	kindClear  = 'C'
)

// Writer encodes changes, and hands them on in runs that can each be decoded alone.
type Writer struct {
	Size  int                // a run ends with the row that takes it to this many bytes
	Flush func([]byte) error // must not keep the bytes

	run   []byte
	table string // "" at the start of a run
}

// Put records a row as it now is.
func (w *Writer) Put(table string, row value.Row) error { return w.add(table, kindPut, row) }

// Delete records that no row has a key.
func (w *Writer) Delete(table string, key value.Row) error { return w.add(table, kindDelete, key) }

// Clear records that a table has no rows but those that follow.
func (w *Writer) Clear(table string) error { return w.add(table, kindClear, nil) }

func (w *Writer) add(table string, kind byte, row value.Row) error {
	if len(w.run) >= w.Size {
		if err := w.Flush(w.Rest()); err != nil {
			return err
		}
	}
	if table != w.table || len(w.run) == 0 {
		w.run, w.table = value.AppendString(append(w.run, kindTable), table), table
	}
	w.run = value.AppendRow(append(w.run, kind), row)
	return nil
}

// Rest takes the run that has not been flushed. It is valid until the next record.
func (w *Writer) Rest() []byte {
	run := w.run
	w.run = w.run[:0]
	return run
}

// Len returns the bytes of the run that has not been flushed.
func (w *Writer) Len() int { return len(w.run) }

// Bytes returns that run without taking it.
func (w *Writer) Bytes() []byte { return w.run }

// Reset drops that run, and its memory if it was large.
func (w *Writer) Reset() {
	const kept = 1 << 20
	w.run = w.run[:0]
	if cap(w.run) > kept {
		w.run = nil
	}
}

// Decode passes the changes in data to each.
func Decode(data []byte, each func(mirror.Change) error) error {
	d := value.Decoder{Data: data}
	var change mirror.Change
	for len(d.Data) > 0 && d.Err == nil {
		kind := d.Data[0]
		d.Data = d.Data[1:]
		switch kind {
		case kindTable:
			change.Table = d.Text()
			continue
		case kindPut:
			change.Op = mirror.Put
		case kindDelete:
			change.Op = mirror.Delete
		case kindClear:
			change.Op = mirror.Clear
		default:
			return fmt.Errorf("%w: a record of kind %q", value.ErrCorrupt, kind)
		}
		change.Values = d.Row()
		if d.Err != nil {
			break
		}
		if err := each(change); err != nil {
			return err
		}
	}
	return d.Err
}

// EncodeDefinitions returns the first piece of a snapshot.
func EncodeDefinitions(definitions []schema.Definition) []byte {
	data := binary.AppendVarint(nil, int64(len(definitions)))
	for _, d := range definitions {
		data = value.Append(value.AppendString(data, d.Name), value.Bool(d.View))
		data = binary.AppendVarint(data, int64(len(d.Statements)))
		for _, sql := range d.Statements {
			data = value.AppendString(data, sql)
		}
	}
	return data
}

// DecodeDefinitions reads what EncodeDefinitions wrote.
func DecodeDefinitions(data []byte) ([]schema.Definition, error) {
	d := value.Decoder{Data: data}
	definitions := make([]schema.Definition, d.Len())
	for i := range definitions {
		definition := schema.Definition{Name: d.Text(), View: d.Value().True()}
		for range d.Len() {
			definition.Statements = append(definition.Statements, d.Text())
		}
		definitions[i] = definition
	}
	return definitions, d.Err
}
