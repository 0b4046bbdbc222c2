package stream

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/result"
	"github.com/freshet-db/freshet/internal/value"
)

// value reads a column's value or an argument.
func (p *parser) value() (value.Value, error) {
	raw, err := p.json.ReadValue()
	if err != nil {
		return value.Null, err
	}
	switch raw[0] {
	case '"':
		return value.Text(string(p.unquote(raw))), nil
	case 'n':
		return value.Null, nil
	case 't', 'f':
		return value.Bool(raw[0] == 't'), nil
	case '{', '[':
		return p.nested(raw)
	}
	return number(key.Borrow(raw))
}

func number(text string) (value.Value, error) {
	for i := range len(text) {
		if c := text[i]; c == '.' || c|0x20 == 'e' {
			f, _ := strconv.ParseFloat(text, 64) // out of range is infinity
			return value.Real(f), nil
		}
	}
	i, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return value.Null, fmt.Errorf("the integer %.60s does not fit in 64 bits; a real needs a point or an exponent", text)
	}
	return value.Int(i), nil
}

// nested returns a blob, or the text of any other object or array without its spaces.
func (p *parser) nested(raw []byte) (value.Value, error) {
	text, err := jsontext.AppendFormat(p.unquoted[:0], raw, allowRepeats)
	if err != nil {
		return value.Null, err
	}
	p.unquoted = text
	digits, isBlob := bytes.CutPrefix(text, []byte(`{"`+result.BlobMember+`":`))
	if !isBlob {
		return value.Text(string(text)), nil
	}
	digits, opened := bytes.CutPrefix(digits, []byte(`"`))
	digits, closed := bytes.CutSuffix(digits, []byte(`"}`))
	blob, err := hex.AppendDecode(nil, digits)
	if !opened || !closed || err != nil {
		return value.Null, errors.New(`a blob is {"$blob": "00ff"}: one member, with two hex digits for each byte`)
	}
	return value.Blob(key.Borrow(blob)), nil
}

// ParseList reads a JSON array of values as a stream writes them.
func ParseList(text string) (value.Value, error) {
	var p parser
	p.json.Reset(strings.NewReader(text))
	items, err := p.args()
	if err != nil {
		return value.Null, fmt.Errorf("is not a list of values: %w", err)
	}
	return value.List(items), nil
}
