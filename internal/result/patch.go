package result

import (
	"slices"
	"strconv"
	"strings"

	"github.com/freshet-db/freshet/internal/seq"
	"github.com/freshet-db/freshet/internal/value"
)

// maxPatchDepth is how far a patch descends; below it, a changed value is replaced whole. Each level
// may read all that lies under it, so without a limit deep JSON would take quadratic time.
const maxPatchDepth = 32

// AppendPatch appends the JSON Patch (RFC 6902), an array of operations, that turns what AppendRows
// writes for one result into what it writes for the other. If a reader of JSON could not tell the two
// apart, it appends nothing. Like JSON, it takes no account of the order of an object's members.
func AppendPatch(dst []byte, names []string, from, to *seq.Tree[value.Row]) []byte {
	edits := seq.Diff(from, to, value.SameRow)
	if len(edits) == 0 {
		return dst
	}
	p := newPatcher(dst, names)
	patchKeyed(p, &rowList, from, to, edits)
	return p.finish(len(dst))
}

func newPatcher(dst []byte, names []string) *patcher {
	p := &patcher{out: dst, names: names}
	p.path = p.pathRoom[:0]
	return p
}

// finish makes an array of the operations from start on, if there are any.
func (p *patcher) finish(start int) []byte {
	if len(p.out) == start {
		return p.out
	}
	p.out[start] = '['
	return append(p.out, ']')
}

type patcher struct {
	out      []byte // each operation begins with a comma
	names    []string
	path     []byte // the JSON Pointer of the value in hand, escaped for a JSON string
	pathRoom [64]byte
	depth    int
	inText   bool // the value in hand was parsed from text, so its arrays' keys say nothing
}

// list is what the list logic needs to know of rows, or of the elements of an array.
type list[V any] struct {
	same, equivalent func(a, b V) bool
	hash             func(V) uint64
	write            func(p *patcher, v V)
	patch            func(p *patcher, old, new V)
}

// These are set in init, because their patch functions lead back to them.
var (
	rowList     list[value.Row]
	elementList list[value.Value]
)

func init() {
	rowList = list[value.Row]{value.SameRow, equivalentRows, hashRow, (*patcher).writeRow, (*patcher).row}
	elementList = list[value.Value]{value.Same, equivalent, hashValue, (*patcher).writeValue, (*patcher).value}
}

// patchKeyed patches a list whose keys tell which element is which.
func patchKeyed[V any](p *patcher, l *list[V], from, to *seq.Tree[V], edits []seq.Edit[V]) {
	// Elements can come, go and move and yet leave the content as it was.
	shifts := slices.ContainsFunc(edits, func(e seq.Edit[V]) bool { return e.OldPos != e.NewPos })
	if shifts && seq.Equal(from, to, l.equivalent) {
		return
	}
	a := alignEdits(make([]entry[V], smallRoom), from, edits)
	a.pairByIdentity()
	a.pairEqual(l.same, l.hash)
	patchAligned(p, l, &a)
}

// unkeyed patches an array by its content alone.
func (p *patcher) unkeyed(from, to *seq.Tree[value.Value]) {
	if seq.Equal(from, to, equivalent) {
		return
	}
	a := alignment[value.Value]{old: entries(from), new: entries(to)}
	a.pairEqual(value.Same, hashValue)
	a.pairEdited(func(v value.Value) (members value.Row) {
		if v.Kind() == value.KindObject {
			_, members = v.Members()
		}
		return members
	})
	patchAligned(p, &elementList, &a)
}

func patchAligned[V any](p *patcher, l *list[V], a *alignment[V]) {
	a.markStaying(l.same)
	a.pairByPlace()
	base := len(p.path)
	at := func(i int) { p.path = strconv.AppendInt(append(p.path[:base], '/'), int64(i), 10) }
	a.script(func(s step[V]) {
		switch s.kind {
		case Left:
			at(s.from)
			p.remove()
		case Entered:
			at(s.to)
			put(p, l, "add", s.new)
		case Moved:
			at(s.from)
			p.out = append(append(p.out, `,{"op":"move","from":"`...), p.path...)
			at(s.to)
			p.out = append(append(append(p.out, `","path":"`...), p.path...), `"}`...)
			l.patch(p, s.old, s.new)
		case Changed:
			at(s.to)
			start := len(p.out)
			l.patch(p, s.old, s.new)
			if end := len(p.out); s.positional && end > start {
				// Keep the shorter of editing the old element and replacing it.
				put(p, l, "replace", s.new)
				if len(p.out)-end < end-start {
					p.out = slices.Delete(p.out, start, end)
				} else {
					p.out = p.out[:end]
				}
			}
		}
	})
	p.path = p.path[:base]
}

func (p *patcher) row(old, new value.Row) {
	if len(old) != len(new) {
		put(p, &rowList, "replace", new)
		return
	}
	for i, name := range p.names {
		p.member(name, &old[i], &new[i])
	}
}

// member patches one member of an object. A nil side lacks it.
func (p *patcher) member(name string, old, new *value.Value) {
	if old != nil && new != nil && value.Same(*old, *new) {
		return
	}
	base := len(p.path)
	p.path = AppendString(p.path, pointerEscapes.Replace(name))
	p.path[base], p.path = '/', p.path[:len(p.path)-1] // in place of the quotes
	switch {
	case old == nil:
		put(p, &elementList, "add", *new)
	case new == nil:
		p.remove()
	default:
		p.value(*old, *new)
	}
	p.path = p.path[:base]
}

var pointerEscapes = strings.NewReplacer("~", "~0", "/", "~1")

func (p *patcher) value(old, new value.Value) {
	if value.Same(old, new) {
		return
	}
	wasInText := p.inText
	p.inText = wasInText || old.Kind() == value.KindJSON || new.Kind() == value.KindJSON
	p.depth++
	old, new = Parsed(old), Parsed(new)
	switch kind := new.Kind(); {
	case kind != old.Kind() || kind < value.KindObject || p.depth > maxPatchDepth:
		if !equivalent(old, new) {
			put(p, &elementList, "replace", new)
		}
	case kind == value.KindObject:
		eachMember(old, new, p.member)
	case p.inText:
		p.unkeyed(old.Elements(), new.Elements())
	default:
		from, to := old.Elements(), new.Elements()
		patchKeyed(p, &elementList, from, to, seq.Diff(from, to, value.Same))
	}
	p.depth--
	p.inText = wasInText
}

// put writes an operation that carries a value.
func put[V any](p *patcher, l *list[V], op string, v V) {
	p.begin(op)
	p.out = append(p.out, `","value":`...)
	l.write(p, v)
	p.out = append(p.out, '}')
}

func (p *patcher) remove() {
	p.begin("remove")
	p.out = append(p.out, `"}`...)
}

func (p *patcher) begin(op string) {
	p.out = append(append(p.out, `,{"op":"`...), op...)
	p.out = append(append(p.out, `","path":"`...), p.path...)
}

func (p *patcher) writeRow(row value.Row)   { p.out = AppendRow(p.out, p.names, row) }
func (p *patcher) writeValue(v value.Value) { p.out = AppendValue(p.out, v) }
