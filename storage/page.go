package storage

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/seq"
	"github.com/freshet-db/freshet/internal/value"
)

// Page is a run of rows in key order. It is loose or packed. A loose page points to its rows, so reading
// it allocates nothing. A packed one holds their encodings end to end: it takes a fraction of the memory,
// gives the collector nothing to follow, and goes to disk as it is. Only small, flat rows are packed.
//
// The zero Page is empty and loose. A copy of a Page may be read until the original is changed.
type Page struct {
	Residence
	rows seq.Run[value.Sized]
	data []byte   // each entry's key length, key and row; nil if the page is loose
	ends []uint16 // of each entry in data
}

const (
	looseRows   = 63
	looseBytes  = 256 << 10
	packedRows  = 127
	packedBytes = 3500 // so that SQLite needs no overflow page

	packableKey = 255
	packableRow = 256

	pageBytes  = 96
	entryBytes = 40
)

func packable(key string, row value.Row) bool {
	size, flat := row.Size()
	return flat && size <= packableRow && len(key) <= packableKey
}

func sizeOf(row value.Row) int {
	size, _ := row.Size()
	return size
}

// Len returns the number of rows.
func (p *Page) Len() int { return len(p.rows) + len(p.ends) }

// Size returns the bytes of memory that the page takes.
func (p *Page) Size() int { return pageBytes + p.size }

// Full reports whether the page should be split.
func (p *Page) Full() bool {
	return len(p.rows) > looseRows || len(p.rows) > 3 && p.size > looseBytes || len(p.ends) > packedRows || len(p.data) > packedBytes
}

// Small reports whether the page has room for only a few rows.
func (p *Page) Small() bool { return p.size <= 8*entryBytes }

func (p *Page) start(i int) int {
	if i == 0 {
		return 0
	}
	return int(p.ends[i-1])
}

func (p *Page) packedKey(i int) []byte {
	entry := p.data[p.start(i):]
	return entry[1 : 1+int(entry[0])]
}

// Key returns the key at a position.
func (p *Page) Key(i int) string {
	if p.data == nil {
		return p.rows[i].Key
	}
	return string(p.packedKey(i))
}

// HasPrefix reports whether the key at a position starts with prefix.
func (p *Page) HasPrefix(i int, prefix string) bool {
	if p.data == nil {
		return strings.HasPrefix(p.rows[i].Key, prefix)
	}
	return strings.HasPrefix(key.Borrow(p.packedKey(i)), prefix)
}

// Row returns the row at a position.
func (p *Page) Row(i int) value.Row {
	if p.data == nil {
		return p.rows[i].Val.Row()
	}
	entry := p.data[p.start(i):p.ends[i]]
	d := value.Decoder{Data: entry[1+int(entry[0]):]}
	return d.Row()
}

// Search returns the position of the first row at or after k, and whether that row has the key.
func (p *Page) Search(k string) (int, bool) {
	if p.data == nil {
		return p.rows.Search(k)
	}
	lo, hi := 0, len(p.ends)
	for mid := hi - 1; lo < hi; mid = int(uint(lo+hi) >> 1) { // the last first, for ascending loads
		if key.Borrow(p.packedKey(mid)) < k {
			lo = mid + 1
		} else {
			hi = mid
		}
	}
	return lo, lo < len(p.ends) && key.Borrow(p.packedKey(lo)) == k
}

// Insert adds a row at a position, which must keep the order.
func (p *Page) Insert(i int, key string, row value.Row) {
	if p.data != nil && !packable(key, row) {
		p.unpack()
	}
	if p.data != nil {
		p.ends = slices.Insert(p.ends, i, uint16(p.start(i)))
		p.write(i, key, row)
		return
	}
	room, sized := cap(p.rows), row.Sized()
	p.rows.Insert(i, key, sized)
	p.resize(p.size + (cap(p.rows)-room)*entryBytes + len(key) + sized.Size())
}

// Replace overwrites the row at a position, whose key is given.
func (p *Page) Replace(i int, key string, row value.Row) {
	if p.data != nil && !packable(key, row) {
		p.unpack()
	}
	if p.data != nil {
		p.write(i, key, row)
		return
	}
	sized := row.Sized()
	p.resize(p.size + sized.Size() - p.rows[i].Val.Size())
	p.rows[i].Val = sized
}

// Remove drops the row at a position.
func (p *Page) Remove(i int) {
	if p.data != nil {
		p.splice(i, nil)
		p.ends = slices.Delete(p.ends, i, i+1)
		return
	}
	p.resize(p.size - len(p.rows[i].Key) - p.rows[i].Val.Size())
	p.rows.Remove(i)
}

// Truncate keeps the first n rows.
func (p *Page) Truncate(n int) {
	if p.data != nil {
		p.data, p.ends = p.data[:p.start(n)], p.ends[:n]
		return
	}
	clear(p.rows[n:])
	p.rows = p.rows[:n]
	p.measure()
}

func (p *Page) write(i int, key string, row value.Row) {
	var buf [1 + packableKey + packableRow]byte
	p.splice(i, value.AppendFlatRow(append(append(buf[:0], byte(len(key))), key...), row))
}

// splice puts bytes in the place of a packed entry's.
func (p *Page) splice(i int, entry []byte) {
	from, to := p.start(i), int(p.ends[i])
	growth := len(entry) - (to - from)
	if need := len(p.data) + growth; need > cap(p.data) { // append would double a long one
		p.data = append(slices.Grow([]byte(nil), need+min(need, 512)), p.data...)
	}
	p.data = slices.Replace(p.data, from, to, entry...)
	for later := range p.ends[i:] {
		p.ends[i+later] += uint16(growth)
	}
	p.measure()
}

func (p *Page) measure() {
	size := cap(p.data) + 2*cap(p.ends) + cap(p.rows)*entryBytes
	for i := range p.rows {
		size += len(p.rows[i].Key) + p.rows[i].Val.Size()
	}
	p.resize(size)
}

// Pack packs the page, if all its rows allow that.
func (p *Page) Pack() {
	if p.data != nil || slices.ContainsFunc(p.rows, func(e seq.Entry[value.Sized]) bool { return !packable(e.Key, e.Val.Row()) }) {
		return
	}
	rows := p.rows
	p.rows, p.data = nil, []byte{}
	for i, e := range rows {
		p.Insert(i, e.Key, e.Val.Row())
	}
	p.measure()
}

func (p *Page) unpack() {
	var rows seq.Run[value.Sized]
	for i := range p.ends {
		rows.Insert(i, p.Key(i), p.Row(i).Sized())
	}
	p.rows, p.data, p.ends = rows, nil, nil
	p.measure()
}

// Split moves the upper part of a full page, which has just been written at a position, to a new one.
// After a write at the very end that is only two rows, as in seq.Run, so that ascending loads fill their pages.
func (p *Page) Split(written int) *Page {
	upper := &Page{}
	if p.data == nil {
		upper.rows = p.rows.Split(written)
	} else {
		p.splitPacked(upper, written)
	}
	p.measure()
	upper.measure()
	return upper
}

func (p *Page) splitPacked(upper *Page, written int) {
	n := len(p.ends)
	at, ascending := n/2, written == n-1
	if ascending {
		at = n - 2
	}
	cut := p.start(at)
	lowerData, lowerEnds := slices.Clone(p.data[:cut]), slices.Clone(p.ends[:at])
	if ascending { // the new page is about to fill, so it takes over the room
		upper.data, upper.ends = append(p.data[:0], p.data[cut:]...), append(p.ends[:0], p.ends[at:]...)
	} else {
		upper.data, upper.ends = slices.Clone(p.data[cut:]), slices.Clone(p.ends[at:])
	}
	for i := range upper.ends {
		upper.ends[i] -= uint16(cut)
	}
	p.data, p.ends = lowerData, lowerEnds
}

// Absorb moves all rows of the next page to the end of this one, if they are few and fit.
func (p *Page) Absorb(next *Page) bool {
	fits := len(p.rows)+next.Len() < looseRows && len(p.ends)+next.Len() < packedRows && len(p.data)+len(next.data) < packedBytes
	if fits {
		for i := range next.Len() {
			p.Insert(p.Len(), next.Key(i), next.Row(i))
		}
		next.Truncate(0)
	}
	return fits
}

func (p *Page) appendTo(dst []byte) []byte {
	if p.data != nil {
		dst = binary.AppendVarint(append(dst, tagPacked), int64(len(p.ends)))
		for _, end := range p.ends {
			dst = binary.LittleEndian.AppendUint16(dst, end)
		}
		return append(dst, p.data...)
	}
	dst = binary.AppendVarint(append(dst, tagLoose), int64(len(p.rows)))
	for _, e := range p.rows {
		dst = value.AppendRow(value.AppendString(dst, e.Key), e.Val.Row())
	}
	return dst
}

func decodeLoose(d *value.Decoder) (Value, error) {
	n := d.Len()
	p := &Page{rows: make(seq.Run[value.Sized], 0, n)}
	for i := range n {
		p.rows.Insert(i, d.Text(), d.Row().Sized())
	}
	p.measure()
	return p, d.Err
}

// decodePacked keeps the decoder's bytes.
func decodePacked(d *value.Decoder) (Value, error) {
	n := d.Len()
	if d.Err != nil || 2*n > len(d.Data) {
		return nil, value.ErrCorrupt
	}
	p := &Page{data: d.Data[2*n:], ends: make([]uint16, n)}
	for i := range p.ends {
		p.ends[i] = binary.LittleEndian.Uint16(d.Data[2*i:])
	}
	if p.start(n) != len(p.data) {
		return nil, value.ErrCorrupt
	}
	p.measure()
	return p, nil
}
