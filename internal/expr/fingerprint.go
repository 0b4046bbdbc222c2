package expr

import (
	bin "encoding/binary"
	"math"

	"github.com/freshet-db/freshet/internal/value"
)

// Fingerprint writes down structure, so that what computes differently is written differently. Each
// part says where it ends. Names for people are left out.
type Fingerprint struct {
	Base ID // columns are counted from it
	buf  []byte
}

// Sum returns all that has been written.
func (f *Fingerprint) Sum() string { return string(f.buf) }

// Int writes a number.
func (f *Fingerprint) Int(n int) { f.buf = bin.AppendVarint(f.buf, int64(n)) }

// Ints writes a list of numbers.
func (f *Fingerprint) Ints(list []int) {
	f.Int(len(list))
	for _, n := range list {
		f.Int(n)
	}
}

// IDs writes a list of columns.
func (f *Fingerprint) IDs(list []ID) {
	f.Int(len(list))
	for _, id := range list {
		f.Int(int(id - f.Base))
	}
}

// Flags writes a few truths.
func (f *Fingerprint) Flags(flags ...bool) {
	bits := 0
	for i, set := range flags {
		if set {
			bits |= 1 << i
		}
	}
	f.Int(bits)
}

// Text writes a string.
func (f *Fingerprint) Text(s string) {
	f.Int(len(s))
	f.buf = append(f.buf, s...)
}

// Exprs writes a list of expressions, of which any may be nil.
func (f *Fingerprint) Exprs(list ...*Expr) {
	f.Int(len(list))
	for _, e := range list {
		f.expr(e)
	}
}

// Terms writes a list of terms.
func (f *Fingerprint) Terms(list []Term) {
	f.Int(len(list))
	for _, t := range list {
		f.expr(t.Expr)
		f.Text(t.Collation.String())
		f.Flags(t.Desc, t.NullsHigh, t.Identity)
	}
}

// expr writes what [Equal] compares.
func (f *Fingerprint) expr(e *Expr) {
	if e == nil {
		f.Int(-1)
		return
	}
	f.Int(int(e.Op))
	switch e.Op {
	case Column:
		f.Int(int(e.ID - f.Base))
		return
	case Const:
		f.constant(e.Value)
		return
	case Object:
		f.names(e.Names)
	}
	f.Text(e.Name)
	f.Text(e.By.String())
	f.Int(int(e.To))
	f.Exprs(e.Args...)
}

func (f *Fingerprint) names(names *value.Names) {
	f.Int(len(names.List))
	for _, name := range names.List {
		f.Text(name)
	}
}

func (f *Fingerprint) constant(v value.Value) {
	f.Int(int(v.Kind()))
	switch v.Kind() {
	case value.KindNull:
	case value.KindInt:
		f.buf = bin.AppendVarint(f.buf, v.Int())
	case value.KindReal:
		f.buf = bin.AppendUvarint(f.buf, math.Float64bits(v.Real()))
	case value.KindObject: // its text does not say of what kind each member is
		names, members := v.Members()
		f.names(names)
		for _, member := range members {
			f.constant(member)
		}
	default:
		f.Text(v.Text())
	}
}
