package mapping

import (
	"bytes"
	"errors"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/freshet-db/freshet/internal/scan"
	"github.com/freshet-db/freshet/internal/value"
)

// array converts between Postgres's text of an array and a JSON array, which is nested if it has several dimensions.
type array struct {
	delimiter byte
	element   uint32
}

func arrayOf(element *Type) *array {
	return &array{delimiter: element.Delimiter[0], element: element.OID}
}

func (a *array) declared() string {
	switch a.element {
	case pgtype.JSONOID, pgtype.JSONBOID:
		return scan.PostgresJSONArray
	case pgtype.ByteaOID:
		return scan.PostgresByteaArray
	}
	return "TEXT"
}

var errArray = errors.New("malformed array")

func (a *array) decode(text []byte) (value.Value, error) {
	if bytes.HasPrefix(text, []byte("[")) { // bounds that do not start at 1
		_, text, _ = bytes.Cut(text, []byte("="))
	}
	out := make([]byte, 0, len(text)+8)
	for len(text) > 0 {
		var (
			element []byte
			err     error
		)
		switch text[0] {
		case '{':
			out, text = append(out, '['), text[1:]
		case '}':
			out, text = append(out, ']'), text[1:]
		case a.delimiter:
			out, text = append(out, ','), text[1:]
		default:
			element, text, err = a.cutElement(text)
			if err == nil {
				out, err = a.appendElement(out, element)
			}
		}
		if err != nil {
			return value.Null, err
		}
	}
	return decodeText(out)
}

// cutElement returns a nil element for NULL.
func (a *array) cutElement(text []byte) (element, rest []byte, err error) {
	if text[0] != '"' {
		end := bytes.IndexAny(text, string([]byte{a.delimiter, '}'}))
		switch {
		case end < 0:
			return nil, nil, errArray
		case string(text[:end]) == "NULL":
			return nil, text[end:], nil
		}
		return text[:end], text[end:], nil
	}
	element = []byte{}
	for i := 1; i < len(text)-1; i++ {
		switch text[i] {
		case '"':
			return element, text[i+1:], nil
		case '\\':
			i++
		}
		element = append(element, text[i])
	}
	return nil, nil, errArray
}

func (a *array) appendElement(out, text []byte) ([]byte, error) {
	if text == nil {
		return append(out, "null"...), nil
	}
	switch a.element {
	case pgtype.BoolOID:
		if string(text) == "t" {
			return append(out, "true"...), nil
		}
		return append(out, "false"...), nil
	case pgtype.NumericOID:
		text = trimZeros(text)
		fallthrough
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.OIDOID, pgtype.Float4OID, pgtype.Float8OID:
		if text[len(text)-1] <= '9' { // JSON has no NaN or Infinity
			return append(out, text...), nil
		}
	case pgtype.JSONOID, pgtype.JSONBOID:
		return append(out, text...), nil
	case pgtype.DateOID, pgtype.TimestampOID, pgtype.TimestamptzOID:
		v, err := decodeTime(text)
		return value.AppendQuoted(out, v.Text()), err
	}
	return value.AppendQuoted(out, string(text)), nil
}

// errAmbiguous is of an array of JSON, whose elements cannot be told from its dimensions and its NULLs.
var errAmbiguous = errors.New("an array of JSON cannot be read back")

var elementEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func (a *array) encode(v value.Value) ([]byte, error) {
	if a.element == pgtype.JSONOID || a.element == pgtype.JSONBOID {
		return nil, errAmbiguous
	}
	var out []byte
	in := jsontext.NewDecoder(strings.NewReader(v.Text()))
	for {
		token, err := in.ReadToken()
		if errors.Is(err, io.EOF) {
			return out, nil
		}
		if err != nil {
			return nil, err
		}
		if len(out) > 0 && out[len(out)-1] != '{' && token.Kind() != ']' {
			out = append(out, a.delimiter)
		}
		switch text := token.String(); token.Kind() {
		case '[':
			out = append(out, '{')
		case ']':
			out = append(out, '}')
		case 'n':
			out = append(out, "NULL"...)
		default:
			if a.element == pgtype.DateOID || a.element == pgtype.TimestampOID || a.element == pgtype.TimestamptzOID {
				text = string(timeText([]byte(text)))
			}
			out = append(append(append(out, '"'), elementEscapes.Replace(text)...), '"')
		}
	}
}
