package capture

import "iter"

// entry is what the shadow knows of one page.
type entry struct {
	tree   uint32 // the id of its tree; 0 if the page is in none
	parent uint32 // for an overflow page, the page that holds its cell; 0 for a root
	image  slot
	chain  uint32 // links a b-tree page and the overflow pages of its cells in one list
	level  uint8  // 0 for a leaf, or overflowLevel
	// read means that the page's children, and the overflow pages with wanted fields, are in the map.
	// If the page has an image, then so have those overflow pages.
	read  bool
	marks mark
}

const overflowLevel = 255

// mark is a note on a page that lasts for one step.
type mark uint8

const (
	written mark = 1 << iota // the page, or an overflow page of it
	dirty                    // the page or a descendant is written
	forked                   // more than one of its children may be dirty
	reached                  // it is not written, and is in the new tree
)

// pageMap is a sparse array of entries, by page number.
type pageMap struct{ chunks []*[chunkSize]entry }

const chunkSize = 256

// find returns nil for a page that is in no tree.
func (m *pageMap) find(number uint32) *entry {
	at := int(number / chunkSize)
	if at >= len(m.chunks) || m.chunks[at] == nil || m.chunks[at][number%chunkSize].tree == 0 {
		return nil
	}
	return &m.chunks[at][number%chunkSize]
}

func (m *pageMap) set(number uint32, e entry) {
	at := int(number / chunkSize)
	for at >= len(m.chunks) {
		m.chunks = append(m.chunks, nil)
	}
	if m.chunks[at] == nil {
		m.chunks[at] = new([chunkSize]entry)
	}
	m.chunks[at][number%chunkSize] = e
}

// shrink frees the chunks that have no page.
func (m *pageMap) shrink() {
	for at, chunk := range m.chunks {
		if chunk != nil && *chunk == ([chunkSize]entry{}) {
			m.chunks[at] = nil
		}
	}
}

// all yields the pages that are in a tree, in the file's order.
func (m *pageMap) all() iter.Seq2[uint32, *entry] {
	return func(yield func(uint32, *entry) bool) {
		for at, chunk := range m.chunks {
			for i := 0; chunk != nil && i < chunkSize; i++ {
				if chunk[i].tree != 0 && !yield(uint32(at*chunkSize+i), &chunk[i]) {
					return
				}
			}
		}
	}
}
