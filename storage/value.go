package storage

import (
	"encoding/binary"
	"math/big"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/internal/seq"
	"github.com/freshet-db/freshet/internal/value"
)

// Value is an operator's state: a *Page, a *Group or a Member.
type Value interface {
	appendTo(dst []byte) []byte
	// Size returns the bytes of memory that the value takes.
	Size() int
}

// Residence is embedded in the values that operators change in place.
type Residence struct {
	meter *int // the bytes of the store that it is resident in
	size  int
}

// Resident reports whether the store holds this very value, and will until its key is set or deleted, or
// the store moves. Its operator may then keep it, and change it with no Get or Set.
func (r *Residence) Resident() bool { return r.meter != nil }

func (r *Residence) resize(size int) {
	if r.meter != nil {
		*r.meter += size - r.size
	}
	r.size = size
}

// Member is the key of a row that belongs to a set.
type Member string

// Group is the state of one group of an aggregate.
type Group struct {
	Residence
	Key     string // what it is stored under, so that writing it back allocates nothing
	Rows    int64
	Totals  []Total   // one for each aggregate function
	Carried value.Row // values that all of its rows share
	Out     value.Row // the row last passed on; nil if none was
	// Keyed is set once it is in a store under Key, and Listed while its operator keeps it encoded in a page.
	Keyed, Listed bool
}

// Total is the running state of one aggregate function. Sums are exact, so retraction leaves no trace.
type Total struct {
	Count, Reals   int64 // values taken, and how many of them were not integers
	High, Low      int64 // the 128-bit sum of the integers
	PosInf, NegInf int64
	Sum            *big.Float // of the finite reals; nil if there is none
	// Items are the elements of a JSON array, and share their memory with the array that is passed on.
	Items     seq.Tree[value.Value]
	ItemBytes int64
}

const (
	tagLoose = iota
	tagMember
	tagGroup
	tagPacked
)

// Size implements Value.
func (m Member) Size() int { return 16 + len(m) }

const (
	groupBytes = 128
	totalBytes = 80
	sumBytes   = 350
)

// Size implements Value. It is as of the last call to Measure.
func (g *Group) Size() int { return g.size }

// Measure must follow changes to the group, for them to be counted. It returns the growth.
func (g *Group) Measure() int {
	before, size := g.size, groupBytes+len(g.Totals)*totalBytes+sizeOf(g.Carried)+sizeOf(g.Out)
	for i := range g.Totals {
		size += int(g.Totals[i].ItemBytes)
		if g.Totals[i].Sum != nil {
			size += sumBytes
		}
	}
	g.resize(size)
	return size - before
}

func (m Member) appendTo(dst []byte) []byte {
	return value.AppendString(append(dst, tagMember), string(m))
}

func (t *Total) counters() [7]*int64 {
	return [...]*int64{&t.Count, &t.Reals, &t.High, &t.Low, &t.PosInf, &t.NegInf, &t.ItemBytes}
}

func (g *Group) appendTo(dst []byte) []byte {
	return g.Append(value.AppendString(append(dst, tagGroup), g.Key))
}

// HasItems reports whether the group holds the elements of an array.
func (g *Group) HasItems() bool {
	return slices.ContainsFunc(g.Totals, func(t Total) bool { return t.Items.Len() > 0 })
}

// Append appends the group's state, without its key.
func (g *Group) Append(dst []byte) []byte {
	dst = value.AppendRow(binary.AppendVarint(dst, g.Rows), g.Carried)
	dst = value.AppendRow(value.Append(dst, value.Bool(g.Out != nil)), g.Out)
	dst = binary.AppendVarint(dst, int64(len(g.Totals)))
	for i := range g.Totals {
		t := &g.Totals[i]
		for _, counter := range t.counters() {
			dst = binary.AppendVarint(dst, *counter)
		}
		sum, _ := t.Sum.GobEncode() // it cannot fail, and gives nothing for nil
		items := value.Null
		if t.Items.Len() > 0 {
			items = value.Array(&t.Items)
		}
		dst = value.Append(value.AppendString(dst, string(sum)), items)
	}
	return dst
}

// decode may keep data.
func decode(data []byte) (Value, error) {
	if len(data) == 0 {
		return nil, value.ErrCorrupt
	}
	d := &value.Decoder{Data: data[1:]}
	switch data[0] {
	case tagLoose:
		return decodeLoose(d)
	case tagPacked:
		return decodePacked(d)
	case tagMember:
		member := Member(d.Text())
		return member, d.Err
	case tagGroup:
		return decodeGroup(&Group{Key: d.Text(), Keyed: true}, d)
	}
	return nil, value.ErrCorrupt
}

// DecodeGroup returns the group whose state Append wrote. It keeps neither string.
func DecodeGroup(key, state string) (*Group, error) {
	return decodeGroup(&Group{Key: strings.Clone(key)}, &value.Decoder{Data: []byte(state)})
}

func decodeGroup(g *Group, d *value.Decoder) (*Group, error) {
	g.Rows = d.Int()
	g.Carried = d.Row()
	if present, out := d.Value(), d.Row(); present.True() {
		g.Out = out
	}
	g.Totals = make([]Total, d.Len())
	for i := range g.Totals {
		t := &g.Totals[i]
		for _, counter := range t.counters() {
			*counter = d.Int()
		}
		if sum := d.Text(); sum != "" {
			t.Sum = new(big.Float)
			if err := t.Sum.GobDecode([]byte(sum)); err != nil {
				return nil, err
			}
		}
		if items := d.Value(); items.Kind() == value.KindArray {
			t.Items = items.Elements().Freeze()
		}
	}
	g.Measure()
	return g, d.Err
}
