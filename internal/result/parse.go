package result

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/seq"
	"github.com/freshet-db/freshet/internal/value"
)

// MaxDepth is how deeply ParseJSON lets arrays and objects nest. It is SQLite's own limit.
const MaxDepth = 1000

// Errors of ParseJSON.
var (
	ErrSyntax  = errors.New("malformed JSON")
	ErrTooDeep = fmt.Errorf("JSON is nested more than %d deep", MaxDepth)
)

// ParseJSON reads JSON text into objects and arrays, whose elements are keyed by position. It keeps
// repeated members. True, false and any number that AppendValue would spell differently are
// KindJSON leaves, so the result is written just as the text would be.
func ParseJSON(text string) (value.Value, error) {
	p := parsers.Get().(*parser)
	p.input.Reset()
	p.input.WriteString(text)
	p.decoder.Reset(&p.input, lenient...)
	v, err := p.value()
	if err == nil {
		_, err = p.decoder.ReadToken()
		if err == nil {
			err = errors.New("more follows the value")
		} else if errors.Is(err, io.EOF) {
			parsers.Put(p)
			return v, nil
		}
	}
	if errors.Is(err, ErrTooDeep) {
		return value.Null, err
	}
	return value.Null, fmt.Errorf("%w: %s", ErrSyntax, err.Error()) // an io.EOF must not pass for the end of a stream
}

// Parsed returns a KindJSON value as ParseJSON reads it. Any other, and text that does not parse, stays as it is.
func Parsed(v value.Value) value.Value {
	if v.Kind() == value.KindJSON && v.Text() != "true" && v.Text() != "false" {
		if tree, err := ParseJSON(v.Text()); err == nil {
			return tree
		}
	}
	return v
}

type parser struct {
	input   bytes.Buffer
	decoder jsontext.Decoder
	names   []string  // of the members of all open objects
	members value.Row // likewise
	// recent holds the names of the last object at each depth, which its next sibling usually has too.
	recent [8]*value.Names
}

var parsers = sync.Pool{New: func() any { return new(parser) }}

func (p *parser) value() (value.Value, error) {
	if p.decoder.PeekKind() == '"' {
		text, err := p.text()
		return value.Text(text), err
	}
	token, err := p.decoder.ReadToken()
	if err != nil {
		return value.Null, err
	}
	if p.decoder.StackDepth() > MaxDepth {
		return value.Null, ErrTooDeep
	}
	switch token.Kind() {
	case '{':
		return p.object()
	case '[':
		return p.array()
	case '0':
		return number(token.String()), nil
	case 'n':
		return value.Null, nil
	}
	return value.JSON(token.String()), nil
}

// text reads a string. Like SQLite, and unlike the decoder, it keeps bytes that are not UTF-8.
func (p *parser) text() (string, error) {
	quoted, err := p.decoder.ReadValue()
	if err != nil {
		return "", err
	}
	rest := quoted[1 : len(quoted)-1] // where a string is due, the decoder accepts nothing else
	if bytes.IndexByte(rest, '\\') < 0 {
		return string(rest), nil
	}
	var text, piece []byte
	for len(rest) > 0 {
		ascii := 0 // escapes lie within runs of ASCII
		for ascii < len(rest) && rest[ascii] < utf8.RuneSelf {
			ascii++
		}
		if ascii == 0 {
			text = append(text, rest[0])
			rest = rest[1:]
			continue
		}
		piece = append(append(append(piece[:0], '"'), rest[:ascii]...), '"')
		text, _ = jsontext.AppendUnquote(text, piece) // its only error reports half a surrogate pair, which it replaces
		rest = rest[ascii:]
	}
	return string(text), nil
}

func number(text string) value.Value {
	var buf [32]byte
	v, _ := value.ParseNumber(text)
	if i, ok := v.AsInt(); ok && string(strconv.AppendInt(buf[:0], i, 10)) == text ||
		!ok && string(value.AppendReal(buf[:0], v.Real())) == text {
		return v
	}
	return value.JSON(text)
}

func (p *parser) array() (value.Value, error) {
	var elements seq.Tree[value.Value]
	for i := int64(0); p.decoder.PeekKind() != ']'; i++ {
		element, err := p.value()
		if err != nil {
			return value.Null, err
		}
		var buf [16]byte
		elements.Set(string(key.Term{Identity: true}.Append(buf[:0], value.Int(i))), element)
	}
	_, err := p.decoder.ReadToken()
	return value.Array(&elements), err
}

func (p *parser) object() (value.Value, error) {
	start := len(p.names)
	for p.decoder.PeekKind() != '}' {
		name, err := p.text()
		if err != nil {
			return value.Null, err
		}
		member, err := p.value()
		if err != nil {
			return value.Null, err
		}
		p.names = append(p.names, name)
		p.members = append(p.members, member)
	}
	names := &p.recent[p.decoder.StackDepth()%len(p.recent)]
	if *names == nil || !slices.Equal((*names).List, p.names[start:]) {
		*names = &value.Names{List: slices.Clone(p.names[start:])}
	}
	object, members := value.NewObject(*names)
	copy(members, p.members[start:])
	p.names, p.members = p.names[:start], slices.Delete(p.members, start, len(p.members))
	_, err := p.decoder.ReadToken()
	return object, err
}
