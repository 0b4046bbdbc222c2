package capture

import (
	"errors"
	"fmt"
	"io"
)

var errNoRoom = errors.New("the shadow cannot be stored")

// images keeps copies of pages: the first few in memory, and the rest in a temporary file. The file is
// not mapped, so a full disk is an error and never a signal.
type images struct {
	size   int // of each image
	create func() (scratchFile, error)

	memory     [][]byte
	freeMemory []slot

	file     scratchFile // nil while it would be empty
	inFile   uint32      // slots that the file has room for
	freeFile []slot
	// unwritten is the end of the file. Images are appended in batches, since a write for each takes three times as long.
	unwritten []byte
	written   int64 // where that starts
}

const imageBatch = 128 << 10

type scratchFile interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
}

// slot names an image. Zero is none.
type slot uint32

const fileSlot slot = 1 << 31

// put stores an image. It goes to memory if the images there take less than the allowance, in bytes.
func (m *images) put(data []byte, allowance int) (slot, error) {
	if (len(m.memory)-len(m.freeMemory))*m.size >= allowance {
		return m.putInFile(data)
	}
	s := pop(&m.freeMemory)
	if s == 0 {
		m.memory = append(m.memory, make([]byte, m.size))
		s = slot(len(m.memory))
	}
	copy(m.memory[s-1], data)
	return s, nil
}

func (m *images) putInFile(data []byte) (slot, error) {
	if m.file == nil {
		file, err := m.create()
		if err != nil {
			return 0, fmt.Errorf("%w: %w", errNoRoom, err)
		}
		m.file = file
	}
	s := pop(&m.freeFile)
	if s == 0 {
		s = fileSlot | slot(m.inFile)
		m.inFile++
		m.unwritten = append(m.unwritten, make([]byte, m.offset(1))...)
	}
	if err := m.write(data, m.offset(s)); err != nil {
		m.release(s)
		return 0, fmt.Errorf("%w: %w", errNoRoom, err)
	}
	return s, nil
}

// write loses no other image if it fails.
func (m *images) write(data []byte, at int64) error {
	if at < m.written {
		_, err := m.file.WriteAt(data, at)
		return err
	}
	copy(m.unwritten[at-m.written:], data)
	if len(m.unwritten) < imageBatch {
		return nil
	}
	if _, err := m.file.WriteAt(m.unwritten, m.written); err != nil {
		return err
	}
	m.written, m.unwritten = m.written+int64(len(m.unwritten)), m.unwritten[:0]
	return nil
}

// get returns an image, which is valid until it is released. It may read it into buf.
func (m *images) get(s slot, buf []byte) ([]byte, error) {
	switch {
	case s == 0:
		return nil, errMalformed
	case s < fileSlot:
		return m.memory[s-1], nil
	}
	buf = buf[:m.size]
	if at := m.offset(s) - m.written; at >= 0 {
		copy(buf, m.unwritten[at:])
		return buf, nil
	}
	if _, err := m.file.ReadAt(buf, m.offset(s)); err != nil {
		return nil, fmt.Errorf("%w: %w", errNoRoom, err)
	}
	return buf, nil
}

// offset keeps images aligned with the file's blocks, even if pages have reserved bytes.
func (m *images) offset(s slot) int64 {
	const sector = 512
	return int64(s&^fileSlot) * int64((m.size+sector-1)/sector*sector)
}

func (m *images) release(s slot) {
	switch {
	case s == 0:
	case s < fileSlot:
		m.freeMemory = append(m.freeMemory, s)
	default:
		m.freeFile = append(m.freeFile, s)
		if len(m.freeFile) == int(m.inFile) {
			m.closeFile()
		}
	}
}

func (m *images) closeFile() {
	if m.file != nil {
		_ = m.file.Close() // its content is of no more use
	}
	m.file, m.inFile, m.freeFile, m.unwritten, m.written = nil, 0, nil, nil, 0
}

// reset releases every image, and sets the size of those to come.
func (m *images) reset(size int) {
	m.closeFile()
	*m = images{size: size, create: m.create}
}

// pop removes the last element of a list. It returns zero if there is none.
func pop[T any](list *[]T) (last T) {
	if n := len(*list); n > 0 {
		last, *list = (*list)[n-1], (*list)[:n-1]
	}
	return last
}
