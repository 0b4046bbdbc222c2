package stream

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/value"
)

const maxTargets = 4096

// parser turns a line into a step. Its buffers serve line after line; a step shares none of them.
type parser struct {
	input    bytes.Buffer
	json     jsontext.Decoder
	unquoted []byte
	table    []byte
	shape    []byte // the columns of the change in hand, then its table, each after its length
	values   value.Row
	changes  []mutation.Change
	targets  map[string]*mutation.Target // by shape
}

// Repeated keys are found here, at less cost: for columns, once for each Target.
var allowRepeats = jsontext.AllowDuplicateNames(true)

func (p *parser) step(line []byte) (Step, error) {
	p.input = *bytes.NewBuffer(line)
	p.json.Reset(&p.input, allowRepeats)
	step, err := p.object()
	if err == nil && p.json.InputOffset() < int64(len(line)) {
		err = fmt.Errorf("more follows the step, at byte %d; a line holds one step", p.json.InputOffset()+1)
	}
	if err == nil {
		return step, nil
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("malformed JSON: the line ends in the middle of the step")
	} else if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		err = fmt.Errorf("malformed JSON at byte %d: %w", syntax.ByteOffset+1, syntax.Err)
	}
	return Step{}, err
}

func (p *parser) object() (step Step, err error) {
	if err := p.open('{', "a step"); err != nil {
		return step, err
	}
	var seen keySet
	for p.json.PeekKind() != '}' {
		k, err := p.key(stepKeys, keyQuery, &seen)
		if err != nil {
			return step, err
		}
		if k < keyQuery {
			step.Kind = Kind(k)
		}
		var text []byte
		switch k {
		case int(Tx):
			step.Changes, err = p.tx()
		case keyArgs:
			step.Args, err = p.args()
		case int(Exec), keyQuery:
			text, err = p.text(stepKeys[k])
			step.SQL = string(text)
		default:
			text, err = p.text(stepKeys[k])
			step.Name = string(text)
		}
		if err != nil {
			return step, err
		}
	}
	switch {
	case seen.first(keyQuery) < 0:
		return step, fmt.Errorf("a step needs one of the keys %s", strings.Join(stepKeys[:keyQuery], ", "))
	case step.Kind == Watch && !seen.has(keyQuery):
		return step, errors.New(`"watch" needs a "query"`)
	case step.Kind != Watch && (seen.has(keyQuery) || seen.has(keyArgs)):
		return step, fmt.Errorf(`"query" and "args" go with "watch", not %q`, step.Kind)
	}
	return step, p.close()
}

func (p *parser) tx() ([]mutation.Change, error) {
	if err := p.open('[', `"tx"`); err != nil {
		return nil, err
	}
	p.changes = p.changes[:0]
	for p.json.PeekKind() != ']' {
		change, err := p.change()
		if err != nil {
			return nil, fmt.Errorf("change %d: %w", len(p.changes)+1, err)
		}
		p.changes = append(p.changes, change)
	}
	return exactCopy(p.changes), p.close()
}

func (p *parser) change() (change mutation.Change, err error) {
	if err := p.open('{', "a change"); err != nil {
		return change, err
	}
	var seen keySet
	for p.json.PeekKind() != '}' {
		k, err := p.key(changeKeys, len(changeOps), &seen)
		if err != nil {
			return change, err
		}
		if k < len(changeOps) {
			var table []byte
			table, err = p.text(changeKeys[k])
			change.Op = changeOps[k]
			p.table = append(p.table[:0], table...)
		} else {
			change.Values, err = p.row()
		}
		if err != nil {
			return change, err
		}
	}
	op, want := seen.first(len(changeOps)), valuesKey(change.Op)
	switch {
	case op < 0:
		return change, fmt.Errorf("a change needs one of the keys %s", strings.Join(changeKeys[:len(changeOps)], ", "))
	case seen != 1<<op|1<<slices.Index(changeKeys, want):
		return change, fmt.Errorf("%q needs a %q, and nothing else", changeKeys[op], want)
	}
	change.Target, err = p.target()
	if err != nil {
		return change, err
	}
	return change, p.close()
}

// row reads values, and leaves their columns in p.shape.
func (p *parser) row() (value.Row, error) {
	if err := p.open('{', "a row or key"); err != nil {
		return nil, err
	}
	p.shape, p.values = p.shape[:0], p.values[:0]
	for p.json.PeekKind() != '}' {
		name, err := p.text("")
		if err != nil {
			return nil, err
		}
		p.shape = value.AppendString(p.shape, key.Borrow(name))
		name = p.shape[len(p.shape)-len(name):]
		v, err := p.value()
		if err != nil {
			return nil, fmt.Errorf("column %.60q: %w", name, err)
		}
		p.values = append(p.values, v)
	}
	return exactCopy(p.values), p.close()
}

func (p *parser) target() (*mutation.Target, error) {
	columns := len(p.shape)
	p.shape = value.AppendString(p.shape, key.Borrow(p.table))
	if target := p.targets[string(p.shape)]; target != nil {
		return target, nil
	}
	target, seen := &mutation.Target{Table: string(p.table)}, map[string]bool{}
	for names := (value.Decoder{Data: p.shape[:columns]}); len(names.Data) > 0; {
		name := names.Text()
		if seen[value.Lower(name)] {
			return nil, fmt.Errorf("column %.60q is given twice", name)
		}
		seen[value.Lower(name)] = true
		target.Columns = append(target.Columns, name)
	}
	if p.targets == nil || len(p.targets) >= maxTargets {
		p.targets = map[string]*mutation.Target{}
	}
	p.targets[string(p.shape)] = target
	return target, nil
}

func (p *parser) args() (value.Row, error) {
	if p.json.PeekKind() == 'n' {
		return nil, p.json.SkipValue()
	}
	if err := p.open('[', `"args"`); err != nil {
		return nil, err
	}
	var args value.Row
	for p.json.PeekKind() != ']' {
		isArray := p.json.PeekKind() == '['
		v, err := p.value()
		if err != nil {
			return nil, fmt.Errorf("argument %d: %w", len(args)+1, err)
		}
		if isArray { // a list or text, as the query has it
			v = value.JSON(v.Text())
		}
		args = append(args, v)
	}
	return args, p.close()
}

// exactCopy has no spare capacity, which a store that keeps the row would keep too.
func exactCopy[S ~[]E, E any](s S) S { return append(make(S, 0, len(s)), s...) }

// keySet has a bit for each key of an object that has been read.
type keySet uint

func (s keySet) has(k int) bool { return s>>k&1 != 0 }

// first returns the lowest key in the set that is below n, or -1.
func (s keySet) first(n int) int {
	for k := range n {
		if s.has(k) {
			return k
		}
	}
	return -1
}

// key reads one of keys and returns its index. An object may have only one of the first few.
func (p *parser) key(keys []string, exclusive int, seen *keySet) (int, error) {
	name, err := p.text("")
	if err != nil {
		return 0, err
	}
	k := slices.Index(keys, key.Borrow(name))
	switch conflict := seen.first(exclusive); {
	case k < 0:
		return 0, fmt.Errorf("unknown key %.60q; the keys are %s", name, strings.Join(keys, ", "))
	case seen.has(k):
		return 0, fmt.Errorf("key %q is given twice", name)
	case k < exclusive && conflict >= 0:
		return 0, fmt.Errorf("keys %q and %q cannot go together", keys[conflict], name)
	}
	*seen |= 1 << k
	return k, nil
}

func (p *parser) open(bracket jsontext.Kind, what string) error {
	token, err := p.json.ReadToken()
	switch {
	case err != nil || token.Kind() == bracket:
		return err
	case bracket == '[':
		return fmt.Errorf("%s must be a JSON array", what)
	}
	return fmt.Errorf("%s must be a JSON object", what)
}

func (p *parser) close() error {
	_, err := p.json.ReadToken()
	return err
}

// text reads a key, or the string under one. The result is valid until the next read.
func (p *parser) text(under string) ([]byte, error) {
	raw, err := p.json.ReadValue()
	if err != nil {
		return nil, err
	}
	if raw[0] != '"' {
		return nil, fmt.Errorf("%q must be a string", under)
	}
	return p.unquote(raw), nil
}

func (p *parser) unquote(raw []byte) []byte {
	if bytes.IndexByte(raw, '\\') < 0 {
		return raw[1 : len(raw)-1]
	}
	p.unquoted, _ = jsontext.AppendUnquote(p.unquoted[:0], raw) // the decoder has checked it
	return p.unquoted
}
