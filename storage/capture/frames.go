package capture

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"slices"
)

var (
	errLost    = errors.New("the WAL was reset before all its frames had been read")
	errBacklog = errors.New("reading the changes would cost more than the limit")
)

const (
	logHeaderSize   = 32
	frameHeaderSize = 24
	saltInHeader    = 16
	saltInFrame     = 8
)

// logFile reads frames from the -wal file. SQLite takes no lock on that file, so a descriptor of
// it can be closed without harm. Closing one of the database or of -shm would drop the process's locks.
type logFile struct {
	path     string
	file     *os.File
	pageSize int64
	buf      [frameHeaderSize + 4]byte
	last     lastFrames
}

// lastFrames is a copy of the frames that a snapshot ends with, if few are new. One read then gives their headers
// and their pages, which would otherwise take a read and a statement each.
type lastFrames struct {
	first uint32
	size  int // of each
	data  []byte
}

const mostCopied = 64 << 10

// page returns the snapshot's version of a page, or nil if that is in no such frame.
func (f *lastFrames) page(number uint32) []byte {
	for end := len(f.data); end > 0; end -= f.size {
		if frame := f.data[end-f.size : end]; binary.BigEndian.Uint32(frame) == number {
			return frame[frameHeaderSize:]
		}
	}
	return nil
}

// frame is what is read of one frame.
type frame struct {
	page   uint32
	commit bool
	salt   uint64
	head   uint32 // the first four bytes of the page
}

// writtenPages maps each written page to its first four bytes, as they were last written.
type writtenPages map[uint32]uint32

// open has the descriptor be of the file that is now at the path. It reports whether it was so before.
func (l *logFile) open() (same bool, err error) {
	if l.file != nil {
		held, heldErr := l.file.Stat()
		now, nowErr := os.Stat(l.path)
		if heldErr == nil && nowErr == nil && os.SameFile(held, now) {
			return true, nil
		}
		l.close()
	}
	l.file, err = os.Open(l.path)
	return false, err
}

// resume opens the file again if it was closed. If that fails, or another file is there, frames count as lost.
func (l *logFile) resume() {
	if l.file == nil {
		l.file, _ = os.Open(l.path)
	}
}

func (l *logFile) close() {
	if l.file != nil {
		_ = l.file.Close() // it has only read
		l.file = nil
	}
	l.last = lastFrames{}
}

// list adds the pages written between two positions. It gives up after a number of frames.
//
// A reset starts a new generation of frames, with a new salt, over the start of the old one. What is left
// of the old one may still hold the commits since from. The count of commits tells whether any are missing.
func (l *logFile) list(from, to Position, most int, written writtenPages) error {
	rise := to.Commits - from.Commits
	if from.Salt == to.Salt {
		commits, err := l.generation(to, from.Frames+1, most, false, written)
		if err == nil && (commits < rise || to.Frames < from.Frames) { // recovery can take frames back
			return errLost
		}
		return err
	}
	before, err := l.tail(from, most, written)
	if err != nil {
		return err
	}
	after, err := l.generation(to, 1, most, true, written)
	if err == nil && before+after != rise {
		return errLost
	}
	return err
}

// generation reads the snapshot's frames, from first on. It does not check their salts, since SQLite before
// 3.50.2 can commit frames with a salt of zero. Unless it is to count exactly, padding counts as commits.
func (l *logFile) generation(to Position, first uint32, most int, exactly bool, written writtenPages) (commits uint32, err error) {
	if first > to.Frames {
		return 0, nil
	}
	if int64(to.Frames-first) >= int64(most) {
		return 0, errBacklog
	}
	l.copyFrames(first, to.Frames)
	var previous frame
	for n := first; n <= to.Frames; n++ {
		f, ok := l.frame(n)
		if !ok {
			return 0, errLost
		}
		written[f.page] = f.head
		if f.commit && (!exactly || !l.isPadding(n, f, previous)) {
			commits++
		}
		previous = f
	}
	// A snapshot that needs nothing from the WAL does not keep it from being reset.
	if !l.hasSalt(saltInHeader, to.Salt) && !l.stands(first, to.Salt) {
		return 0, errLost
	}
	return commits, nil
}

// tail reads the commits that followed a position, for as long as its salt lasts.
func (l *logFile) tail(from Position, most int, written writtenPages) (commits uint32, err error) {
	var (
		open     []frame // since the last commit; they may have been rolled back
		previous frame
	)
	for n := from.Frames + 1; from.Salt != 0; n++ {
		f, ok := l.frame(n)
		if !ok || f.salt != from.Salt {
			break
		}
		if int64(n-from.Frames) > int64(most) {
			return 0, errBacklog
		}
		open = append(open, f)
		if f.commit && !l.isPadding(n, f, previous) {
			commits++
			for _, f := range open {
				written[f.page] = f.head
			}
			open = open[:0]
		}
		previous = f
	}
	if commits > 0 && !l.stands(from.Frames+1, from.Salt) {
		return 0, errLost
	}
	return commits, nil
}

// stands reports whether a frame has yet to be overwritten. Frames are written in order, so neither have later ones.
func (l *logFile) stands(n uint32, salt uint64) bool { return l.hasSalt(l.offset(n)+saltInFrame, salt) }

func (l *logFile) hasSalt(at int64, salt uint64) bool {
	_, err := l.file.ReadAt(l.buf[:8], at)
	return err == nil && binary.BigEndian.Uint64(l.buf[:]) == salt
}

// isPadding reports whether a frame repeats the commit before it. A writer that does not trust the disk
// with a partly written sector fills it so. Counting such frames could hide the loss of as many commits.
func (l *logFile) isPadding(n uint32, f, previous frame) bool {
	if f != previous {
		return false
	}
	both := make([]byte, 2*l.pageSize+frameHeaderSize)
	_, err := l.file.ReadAt(both, l.offset(n-1)+frameHeaderSize)
	return err != nil || bytes.Equal(both[:l.pageSize], both[l.pageSize+frameHeaderSize:])
}

func (l *logFile) offset(n uint32) int64 {
	return logHeaderSize + int64(n-1)*(frameHeaderSize+l.pageSize)
}

// copyFrames fills last, unless the frames are too many or cannot be read.
func (l *logFile) copyFrames(first, last uint32) {
	size := l.offset(last+1) - l.offset(first)
	if size > mostCopied {
		return
	}
	data := slices.Grow(l.last.data[:0], int(size))[:size]
	if _, err := l.file.ReadAt(data, l.offset(first)); err == nil {
		l.last = lastFrames{first, frameHeaderSize + int(l.pageSize), data}
	}
}

// dropCopy keeps its room.
func (l *logFile) dropCopy() { l.last.data = l.last.data[:0] }

func (l *logFile) frame(n uint32) (f frame, ok bool) {
	b, order := l.buf[:], binary.BigEndian
	if len(l.last.data) > 0 {
		b = l.last.data[int(n-l.last.first)*l.last.size:]
	} else if _, err := l.file.ReadAt(b, l.offset(n)); err != nil {
		return f, false
	}
	return frame{page: order.Uint32(b), commit: order.Uint32(b[4:]) != 0, salt: order.Uint64(b[saltInFrame:]), head: order.Uint32(b[frameHeaderSize:])}, true
}
