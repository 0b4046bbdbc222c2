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
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

// Format is how a query's rows are sent.
type Format struct {
	row reflect.Type
	// decode returns a slice of the row type. It is nil if rows are sent as they are.
	decode func(arg any, columns *engine.Columns, rows []value.Row) (any, error)
	render func(w io.Writer, rows any) error // nil unless they are sent as HTML
}

// JSON sends each row as encoding/json writes the T that [ivm.Watch] would make of it. So booleans, times and
// names are as T's fields and tags say, and a client learns nothing of a field that T's JSON leaves out.
func JSON[T any]() Format {
	return Format{row: reflect.TypeFor[T](), decode: func(_ any, columns *engine.Columns, rows []value.Row) (any, error) {
		decoder, err := scan.ForQuery[T](columns.SQL, columns.Times)
		decoded := make([]T, len(rows))
		for i := 0; i < len(rows) && err == nil; i++ {
			decoded[i], err = decoder.Decode(rows[i])
		}
		return decoded, err
	}}
}

// picture is a result as a client has it, or is to.
type picture struct {
	*engine.Snapshot     // nil if it has none
	arg              any // that its rows are made with
}

// kind tells apart the texts that are made of one snapshot.
type kind struct {
	query *served
	form  string
	arg   any
}

// encode returns a text of a picture, made once for all clients. It turns a panic in the application's code into an error.
func (q *served) encode(form string, base *engine.Snapshot, of picture, encode func() ([]byte, error)) ([]byte, error) {
	return of.Encode(base, kind{q, form, of.arg}, func() (_ []byte, err error) {
		defer sqlite.Recover(&err, "the encoding of rows")
		return encode()
	})
}

// decodeAll returns a picture's rows as a slice of the row type.
func (q *served) decodeAll(of picture) (any, error) {
	rows := make([]value.Row, 0, of.Rows.Len())
	for _, row := range of.Rows.All() {
		rows = append(rows, row)
	}
	return q.decode(of.arg, of.Columns, rows)
}

func marshal(rows any, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	if reflect.ValueOf(rows).Len() == 0 {
		return []byte("[]"), nil // and not null
	}
	return json.Marshal(rows)
}

// rows returns a picture as a JSON array.
func (q *served) rows(of picture) ([]byte, error) {
	if q.decode == nil {
		return of.JSON(), nil
	}
	return q.encode("rows", nil, of, func() ([]byte, error) {
		text, err := marshal(q.decodeAll(of))
		return result.AppendValue(nil, value.JSON(string(text))), err
	})
}

// patch returns the JSON Patch between two pictures, which is empty if a client could not tell them apart.
func (q *served) patch(from, to picture) ([]byte, error) {
	if q.decode == nil {
		return to.Patch(from.Snapshot), nil
	}
	if !from.Columns.Equal(to.Columns) || !reflect.DeepEqual(from.arg, to.arg) { // any row may look different
		return q.textPatch(from, to)
	}
	return q.encode("patch", from.Snapshot, to, func() ([]byte, error) {
		var failure error
		patch := to.ConvertedPatch(from.Snapshot, func(row value.Row) value.Value {
			list, err := marshal(q.decode(to.arg, to.Columns, []value.Row{row}))
			if err != nil {
				failure = err
				return value.Null
			}
			return value.JSON(string(list[1 : len(list)-1]))
		})
		return patch, failure
	})
}

func (q *served) textPatch(from, to picture) ([]byte, error) {
	old, err := q.rows(from)
	if err != nil {
		return nil, err
	}
	rows, err := q.rows(to)
	if err != nil {
		return nil, err
	}
	return result.AppendTextPatch(nil, old, rows), nil
}

// hasDigest reports whether a client that gives this digest of its rows has the picture. A digest is the
// SHA-256 of the rows in canonical JSON (RFC 8785), except that integers keep all their digits.
func (q *served) hasDigest(of picture, digest string) bool {
	rows, err := q.rows(of)
	if err != nil {
		return false
	}
	own, err := q.encode("digest", nil, of, func() ([]byte, error) {
		canonical, err := jsontext.AppendFormat(nil, rows, jsontext.ReorderRawObjects(true), jsontext.CanonicalizeRawFloats(true))
		sum := sha256.Sum256(canonical)
		return base64.StdEncoding.AppendEncode(nil, sum[:digestSize]), err
	})
	return err == nil && string(own) == digest
}

// digestSize is the bytes of the hash that a digest keeps.
const digestSize = 18
