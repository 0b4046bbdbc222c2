package capture

import "encoding/binary"

const fileHeaderSize = 100

// format is what all pages of a file have in common.
type format struct {
	PageSize uint32
	Usable   uint32 // the page size less the reserved bytes
	Encoding encoding
}

func (f format) valid() bool {
	return f.PageSize <= 1<<16 && f.PageSize&(f.PageSize-1) == 0 && minUsable <= f.Usable && f.Usable <= f.PageSize && f.Encoding <= utf16BE
}

// fileHeader is the start of page 1.
type fileHeader struct {
	format
	pages      uint32 // 0 if the last writer was too old to keep the count
	freelist   uint32 // its first trunk page
	cookie     uint32 // moves with each change to the schema
	autoVacuum bool
}

func parseFileHeader(first []byte) (fileHeader, error) {
	if len(first) < minUsable {
		return fileHeader{}, errMalformed
	}
	word := func(at int) uint32 { return binary.BigEndian.Uint32(first[at:]) }
	size := uint32(len(first))
	h := fileHeader{
		format:   format{PageSize: size, Usable: size - uint32(first[20]), Encoding: max(encoding(word(56)&3), utf8Text)},
		freelist: word(32), cookie: word(40), autoVacuum: word(52) != 0,
	}
	if word(24) == word(92) {
		h.pages = word(28)
	}
	if !h.valid() {
		return fileHeader{}, errMalformed
	}
	return h, nil
}

// isPointerMap reports whether a page is one of those in which auto-vacuum notes the parents of the others.
func (h *fileHeader) isPointerMap(number uint32) bool {
	if !h.autoVacuum || number < 2 {
		return false
	}
	at := number - (number-2)%(h.Usable/5+1)
	if lockPage := 1<<30/h.PageSize + 1; at == lockPage {
		at++
	}
	return at == number
}
