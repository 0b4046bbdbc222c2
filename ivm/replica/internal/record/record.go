// Package record encodes what a publisher sends: definitions, and changes to rows with their exact values.
//
// A record is one byte for its kind, then its content in the codec of package value. The broker's
// format number covers this layout.
package record

import (
	"encoding/binary"
	"fmt"

	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/value"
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

// Decode passes the changes in data to apply, some at a time. The feeds are by table name in lower case.
// A change's values may be kept, but not the slice of changes.
func Decode(data []byte, feeds map[string]*mutation.Feed, most int, apply func([]mutation.Change) error) error {
	var (
		d       = value.Decoder{Data: data}
		feed    *mutation.Feed
		changes []mutation.Change
	)
	for len(d.Data) > 0 {
		kind := d.Data[0]
		if d.Data = d.Data[1:]; kind == kindTable {
			feed = feeds[value.Lower(d.Text())]
			continue
		}
		change := mutation.Change{Values: d.Row()}
		switch {
		case feed == nil:
			return fmt.Errorf("%w: a row of no known table", value.ErrCorrupt)
		case kind == kindPut && len(change.Values) == len(feed.Row.Columns):
			change.Op, change.Target = mutation.Upsert, &feed.Row
		case kind == kindDelete && len(change.Values) == len(feed.Key.Columns):
			change.Op, change.Target = mutation.DeleteIfPresent, &feed.Key
		case kind == kindClear:
			change.Op, change.Target = mutation.Clear, &feed.Key
		default:
			return fmt.Errorf("%w: a record that does not fit table %q", value.ErrCorrupt, feed.Row.Table)
		}
		if changes = append(changes, change); len(changes) == most && d.Err == nil {
			if err := apply(changes); err != nil {
				return err
			}
			changes = changes[:0]
		}
	}
	if d.Err != nil || len(changes) == 0 {
		return d.Err
	}
	return apply(changes)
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
