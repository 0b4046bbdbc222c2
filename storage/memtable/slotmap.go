package memtable

// slotMap finds a row's slot by its rowid. Most tables number their rows from 1, and an array finds those
// with one cache miss, where a map takes several.
type slotMap struct {
	dense  []int32 // by rowid: the slot plus one, or zero
	sparse map[int64]int32
	count  int
}

func newSlotMap() *slotMap { return &slotMap{sparse: map[int64]int32{}} }

func (m *slotMap) get(rowid int64) (at int32, ok bool) {
	if m.inArray(rowid) && m.dense[rowid] != 0 {
		return m.dense[rowid] - 1, true
	}
	at, ok = m.sparse[rowid] // it may have been added before the array got that far
	return at, ok
}

func (m *slotMap) inArray(rowid int64) bool { return uint64(rowid) < uint64(len(m.dense)) }

// add enters a rowid that is not there. The array grows up to 32 bytes a row, about what the map takes.
func (m *slotMap) add(rowid int64, at int32) {
	const spread, slack = 8, 64
	m.count++
	if size, most := len(m.dense), spread*m.count+slack; rowid >= int64(size) && rowid < int64(most) {
		grown := min(max(int(rowid)+1, size+size/2), most) // append alone would copy a large one at each quarter
		m.dense = append(m.dense, make([]int32, grown-size)...)
	}
	if m.inArray(rowid) {
		m.dense[rowid] = at + 1
	} else {
		m.sparse[rowid] = at
	}
}

// remove takes out a rowid that is there.
func (m *slotMap) remove(rowid int64) {
	m.count--
	if m.inArray(rowid) && m.dense[rowid] != 0 {
		m.dense[rowid] = 0
	} else {
		delete(m.sparse, rowid)
	}
}
