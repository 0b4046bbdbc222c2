package live

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"io"
	"reflect"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/internal/result"
	"github.com/freshet-db/freshet/internal/scan"
	"github.com/freshet-db/freshet/internal/seq"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

// Format is how a query's rows are sent.
type Format struct {
	row     reflect.Type
	decoder *decoder                          // nil if rows are sent as they are
	render  func(w io.Writer, rows any) error // nil unless they are sent as HTML
}

// decoder makes Go values of rows.
type decoder struct {
	// decode returns a slice of the row type, with an element for each of some rows of a result.
	decode func(columns *engine.Columns, rows []value.Row, of *seq.Tree[value.Row]) (any, error)
	shared bool // it makes the same for every client
}

// JSON sends each row as encoding/json writes the T that [ivm.Watch] would make of it. So booleans, times and
// names are as T's fields and tags say, and a client learns nothing of a field that T's JSON leaves out.
func JSON[T any]() Format {
	decode := func(columns *engine.Columns, rows []value.Row, _ *seq.Tree[value.Row]) (any, error) {
		decoder, err := scan.ForQuery[T](columns.SQL, columns.Types)
		decoded := make([]T, len(rows))
		for i := 0; i < len(rows) && err == nil; i++ {
			err = decoder.Into(&decoded[i], rows[i])
		}
		return decoded, err
	}
	return Format{row: reflect.TypeFor[T](), decoder: &decoder{decode, true}}
}

// picture is a result as a client has it, or is to.
type picture struct {
	*engine.Snapshot          // nil if it has none
	decoder          *decoder // nil if its rows are as they are
}

// kind tells apart the texts that are made of one snapshot.
type kind struct {
	decoder *decoder
	form    string
}

// encode returns a text of the picture, made once for all the clients that would get the same. It turns a
// panic in the application's code into an error.
func (p picture) encode(form string, base *engine.Snapshot, encode func() ([]byte, error)) ([]byte, error) {
	guarded := func() (_ []byte, err error) {
		defer sqlite.Recover(&err, "the encoding of rows")
		return encode()
	}
	if p.decoder != nil && !p.decoder.shared {
		return guarded()
	}
	return p.Encode(base, kind{p.decoder, form}, guarded)
}

func (p picture) allRows() []value.Row {
	rows := make([]value.Row, 0, p.Rows.Len())
	for _, row := range p.Rows.All() {
		rows = append(rows, row)
	}
	return rows
}

// convert returns the JSON of each of some rows of a result with the picture's columns.
func (p picture) convert(rows []value.Row, of *seq.Tree[value.Row]) ([]value.Value, error) {
	decoded, err := p.decoder.decode(p.Columns, rows, of)
	values := make([]value.Value, len(rows))
	for i := 0; i < len(rows) && err == nil; i++ {
		var text []byte
		text, err = json.Marshal(reflect.ValueOf(decoded).Index(i).Addr().Interface()) // as an element of a slice would be
		values[i] = value.JSON(string(text))
	}
	return values, err
}

// json returns the picture as an array.
func (p picture) json() ([]byte, error) {
	if p.decoder == nil {
		return p.JSON(), nil
	}
	return p.encode("rows", nil, func() ([]byte, error) {
		values, err := p.convert(p.allRows(), &p.Rows)
		text := []byte{'['}
		for i, v := range values {
			if i > 0 {
				text = append(text, ',')
			}
			text = result.AppendValue(text, v)
		}
		return append(text, ']'), err
	})
}

// patch returns the JSON Patch from an earlier picture, which is empty if a client could not tell them apart.
func (p picture) patch(from picture) ([]byte, error) {
	switch {
	case p.decoder == nil:
		return p.Patch(from.Snapshot), nil
	case p.decoder == from.decoder && p.Columns.Equal(from.Columns):
		return p.encode("patch", from.Snapshot, func() ([]byte, error) { return p.ConvertedPatch(from.Snapshot, p.convert) })
	}
	old, err := from.json() // any row may look different
	if err != nil {
		return nil, err
	}
	rows, err := p.json()
	if err != nil {
		return nil, err
	}
	return result.TextPatch(old, rows), nil
}

// hasDigest reports whether a client that gives this digest of its rows has the picture. A digest is the
// SHA-256 of the rows in canonical JSON (RFC 8785), except that integers keep all their digits.
func (p picture) hasDigest(digest string) bool {
	rows, err := p.json()
	if err != nil {
		return false
	}
	own, err := p.encode("digest", nil, func() ([]byte, error) {
		canonical, err := jsontext.AppendFormat(nil, rows, jsontext.ReorderRawObjects(true), jsontext.CanonicalizeRawFloats(true))
		sum := sha256.Sum256(canonical)
		return base64.StdEncoding.AppendEncode(nil, sum[:digestSize]), err
	})
	return err == nil && string(own) == digest
}

// digestSize is the bytes of the hash that a digest keeps.
const digestSize = 18
