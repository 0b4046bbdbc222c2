package capture

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"

	"github.com/freshet-db/freshet/internal/value"
)

// A saved shadow is the magic, the length of a manifest, the manifest in JSON, the pages, and a checksum
// of all that. Each page is a savedPage and its image. Overflow pages come last.
const savedMagic = "freshet shadow 1\n"

var (
	errSaved     = errors.New("it is damaged, or of another version")
	castagnoli   = crc32.MakeTable(crc32.Castagnoli)
	savedOrder   = binary.BigEndian
	errNotUnused = errors.New("the reader is in use")
)

type manifest struct {
	Label  []byte
	Format format
	Cookie uint32
	Pages  int
	Tables []savedTable
}

// savedTable has its names as bytes, since JSON would mend text that is not UTF-8.
type savedTable struct {
	ID        uint32
	Name, SQL []byte
	Root      uint32
	Want      Want
	Needed    int
	CutShort  bool
}

type savedPage struct {
	Number, Tree, Parent uint32
	Level                uint8
}

// Save writes the shadow, as of the last Read, to a file that only its owner can read. Every watched table
// must be whole, or absent. The label is for the caller to say what state this is, such as a place in its own stream.
func (r *Reader) Save(path, label string) (err error) {
	m := manifest{Label: []byte(label), Format: r.file.format, Cookie: r.file.cookie}
	if r.state == unstarted {
		return errors.New("saving the shadow: nothing has been read")
	}
	for t := range r.watched {
		if absent := t.defined && t.definition.SQL == ""; !absent && !t.whole() {
			return fmt.Errorf("saving the shadow: table %s is not whole", t.name)
		}
		m.Pages += t.size
		m.Tables = append(m.Tables, savedTable{t.id, []byte(t.name), []byte(t.definition.SQL), t.root, t.want, t.needed, t.cutShort})
	}
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+"-")
	if err != nil {
		return fmt.Errorf("saving the shadow: %w", err)
	}
	err = errors.Join(r.write(file, &m), file.Sync(), file.Close())
	if err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return fmt.Errorf("saving the shadow: %w", errors.Join(err, os.Remove(file.Name())))
	}
	return nil
}

func (r *Reader) write(file io.Writer, m *manifest) error {
	text, err := json.Marshal(m)
	if err != nil {
		return err
	}
	sum := crc32.New(castagnoli)
	out := bufio.NewWriterSize(io.MultiWriter(file, sum), 1<<16) // it keeps its first error for Flush
	_, _ = out.Write(append(savedOrder.AppendUint32([]byte(savedMagic), uint32(len(text))), text...))
	buf := make([]byte, r.images.size)
	for _, overflow := range []bool{false, true} {
		for number, e := range r.pages.all() {
			if (e.level == overflowLevel) != overflow {
				continue
			}
			image, err := r.images.get(e.image, buf)
			if err != nil {
				return err
			}
			_ = binary.Write(out, savedOrder, savedPage{number, e.tree, e.parent, e.level})
			_, _ = out.Write(image)
		}
	}
	if err := out.Flush(); err != nil {
		return err
	}
	return binary.Write(file, savedOrder, sum.Sum32())
}

// Restore loads a saved shadow into a new Reader, watches its tables as they were watched, and returns its
// label. The first Read then gives the net change since. After an error the Reader is as new.
func (r *Reader) Restore(path string) (label string, err error) {
	if r.state != unstarted || len(r.byName) > 0 {
		return "", fmt.Errorf("restoring the shadow: %w", errNotUnused)
	}
	file, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("restoring the shadow: %w", err)
	}
	defer file.Close()
	label, err = r.restore(file)
	if err != nil {
		r.trees = r.trees[:1]
		clear(r.byName)
		r.forget()
		return "", fmt.Errorf("restoring the shadow from %s: %w", path, err)
	}
	r.state = adrift
	return label, nil
}

func (r *Reader) restore(file *os.File) (label string, err error) {
	body, err := verified(file)
	if err != nil {
		return "", err
	}
	in := bufio.NewReaderSize(body, 1<<16)
	start := make([]byte, len(savedMagic)+4)
	if _, err := io.ReadFull(in, start); err != nil || string(start[:len(savedMagic)]) != savedMagic {
		return "", errSaved
	}
	var m manifest
	text, err := io.ReadAll(io.LimitReader(in, int64(savedOrder.Uint32(start[len(savedMagic):]))))
	if err != nil || json.Unmarshal(text, &m) != nil || !m.Format.valid() {
		return "", errSaved
	}
	r.file = snapshot{fileHeader: fileHeader{format: m.Format, cookie: m.Cookie}}
	r.forget()
	r.catalog = map[string]definition{}
	trees := map[uint32]*tree{}
	for _, saved := range m.Tables {
		name := string(saved.Name)
		r.Watch(name, saved.Want)
		t := r.byName[value.Lower(name)]
		t.definition = definition{name, string(saved.SQL), saved.Root}
		t.root, t.needed, t.cutShort = saved.Root, saved.Needed, saved.CutShort
		trees[saved.ID], r.catalog[value.Lower(name)] = t, t.definition
	}
	image := make([]byte, r.images.size)
	for range m.Pages {
		var p savedPage
		if err := binary.Read(in, savedOrder, &p); err != nil {
			return "", errSaved
		}
		if _, err := io.ReadFull(in, image); err != nil {
			return "", errSaved
		}
		if err := r.restorePage(trees[p.Tree], p, image); err != nil {
			return "", err
		}
	}
	for t := range r.watched {
		if t.root != 0 && r.unwritten(t, t.root) == nil {
			return "", errSaved
		}
	}
	return string(m.Label), nil
}

func (r *Reader) restorePage(t *tree, p savedPage, image []byte) error {
	overflow := p.Level == overflowLevel
	if t == nil || r.pages.find(p.Number) != nil || overflow && r.unwritten(t, p.Parent) == nil {
		return errSaved
	}
	allowance := memoryForInterior
	if overflow || p.Level == 0 {
		allowance = memoryForLeaves
	}
	s, err := r.images.put(image, allowance)
	if err == nil {
		r.add(p.Number, entry{tree: t.id, parent: p.Parent, image: s, level: p.Level, read: !overflow})
	}
	return err
}

// verified returns a file without its checksum, once that has matched.
func verified(file *os.File) (io.Reader, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	size, sum := info.Size()-crc32.Size, crc32.New(castagnoli)
	var saved uint32
	if _, err := io.CopyN(sum, file, size); err != nil {
		return nil, err
	}
	if binary.Read(file, savedOrder, &saved) != nil || saved != sum.Sum32() {
		return nil, errSaved
	}
	return io.NewSectionReader(file, 0, size), nil
}
