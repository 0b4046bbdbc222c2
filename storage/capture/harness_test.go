package capture

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"modernc.org/libc"
	driver "modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage/table"
)

// backwards orders text by its last byte first.
var backwards = &value.Collation{Name: "BACKWARDS", Key: func(s string) string {
	b := []byte(s)
	slices.Reverse(b)
	return string(b)
}}

var collations = map[string]*value.Collation{"BACKWARDS": backwards, "OPAQUE": {Name: "OPAQUE"}}

func init() {
	driver.MustRegisterCollationUtf8("backwards", func(a, b string) int { return strings.Compare(backwards.Key(a), backwards.Key(b)) })
	driver.MustRegisterCollationUtf8("opaque", strings.Compare)
}

// world is a file, a Reader of it, and a model of each watched table that is kept up by batches alone.
type world struct {
	t      testing.TB
	path   string
	writer *sqlite.Conn
	conn   *sqlite.Conn // read-only
	reader *Reader
	limit  Limit
	models map[string]*model
}

type model struct {
	want    Want
	columns []int
	table   *schema.Table        // nil if there is none
	rows    map[string]value.Row // by locator; nil until it has been loaded

	unfollowed bool // the next commit must reload it
}

func connect(t testing.TB, path, options string) *sqlite.Conn {
	conn, err := sqlite.Open("file:" + filepath.ToSlash(path) + "?_pragma=busy_timeout(20000)&_pragma=synchronous(off)" + options)
	require.NoError(t, err)
	return conn
}

// newWorld makes a file in WAL mode with the tables of large.
func newWorld(t testing.TB) *world {
	path := filepath.Join(t.TempDir(), "test.db")
	conn := connect(t, path, "")
	require.NoError(t, conn.Script(large+"; PRAGMA journal_mode = WAL"))
	require.NoError(t, conn.Close())
	return openWorld(t, path)
}

func openWorld(t testing.TB, path string) *world {
	w := &world{t: t, path: path, models: map[string]*model{}}
	w.connect()
	w.newReader()
	t.Cleanup(func() {
		w.reader.Close()
		w.disconnect()
	})
	return w
}

func (w *world) newReader() {
	if w.reader != nil {
		w.reader.Close()
	}
	var err error
	w.reader, err = NewReader(w.path, collations)
	require.NoError(w.t, err)
}

func (w *world) connect() {
	w.writer = connect(w.t, w.path, "")
	require.NoError(w.t, w.writer.Exec("SELECT 1 FROM sqlite_schema LIMIT 1"))
	w.conn = connect(w.t, w.path, "&mode=ro")
}

func (w *world) disconnect() {
	require.NoError(w.t, w.conn.Close())
	require.NoError(w.t, w.writer.Close())
}

func (w *world) exec(format string, args ...any) {
	w.t.Helper()
	require.NoError(w.t, w.writer.Script(fmt.Sprintf(format, args...)))
}

func (w *world) watch(name string, want Want) {
	w.reader.Watch(name, want)
	w.models[name] = &model{want: want}
}

// follow watches a table, and attaches it to the end.
func (w *world) follow(name string, want Want) {
	w.watch(name, want)
	w.step(1 << 30)
}

func (w *world) begin() {
	require.NoError(w.t, w.conn.Exec("BEGIN"))
	require.NoError(w.t, w.conn.Exec("SELECT 1 FROM sqlite_schema LIMIT 1"))
}

func (w *world) end() { require.NoError(w.t, w.conn.Exec("COMMIT")) }

// step reads, attaches within a budget, and checks every model against SELECT.
func (w *world) step(budget int) Result {
	w.t.Helper()
	w.begin()
	defer w.end()
	return w.read(budget, nil)
}

// read is step in an open transaction. It checks the tables with a delta, and those named if there is a list.
func (w *world) read(budget int, only map[string]bool) Result {
	w.t.Helper()
	wasWhole := map[string]bool{}
	for name := range w.models {
		_, wasWhole[name] = w.reader.Covers(name)
	}
	result, err := w.reader.Read(w.conn, w.limit)
	require.NoError(w.t, err)
	if budget > 0 {
		_, err = w.reader.Attach(w.conn, budget)
		require.NoError(w.t, err)
	}
	deltas := map[string]table.Delta{}
	for _, delta := range result.Deltas {
		require.NotContains(w.t, deltas, delta.Table)
		require.Contains(w.t, w.models, delta.Table)
		require.True(w.t, result.Committed)
		deltas[delta.Table] = delta
	}
	for name, m := range w.models {
		delta, changed := deltas[name]
		if result.Reset || result.Redefined && (delta.Reload || m.rows == nil) {
			m.table = nil
		}
		switch {
		case m.unfollowed && result.Committed && !result.Reset && !delta.Reload:
			w.t.Fatalf("%s is neither followed nor reloaded", name)
		case result.Reset || delta.Reload || m.rows == nil:
			w.load(name, m)
		case changed:
			require.True(w.t, delta.OldRows || !wasWhole[name], "%s was whole", name)
			w.apply(m, delta)
			w.check(name, m)
		case only == nil || only[name]:
			w.check(name, m)
		}
	}
	return result
}

// describe reads a table's definition.
func (w *world) describe(name string, m *model) {
	var err error
	m.table, err = schema.Load(w.conn, name)
	require.NoError(w.t, err)
	m.columns = nil
	for at := 0; m.table != nil && at < len(m.table.Columns); at++ {
		column := m.table.Columns[at]
		if (!column.Hidden || at == m.table.Rowid) && ((m.want.Columns == nil || m.want.Stored) && !column.Virtual || slices.Contains(m.want.Columns, at)) {
			m.columns = append(m.columns, at)
		}
	}
}

// load reads a table's rows, unless its tree is not in the shadow: the next commit must then reload it anyway.
func (w *world) load(name string, m *model) {
	if m.table == nil {
		w.describe(name, m)
	}
	size := len(m.rows)
	m.rows = nil
	m.unfollowed = m.table != nil && !w.reader.byName[name].covered()
	if m.unfollowed {
		return
	}
	m.rows = make(map[string]value.Row, size)
	w.selectAll(m, func(locator []byte, row value.Row) { m.rows[string(locator)] = slices.Clone(row) })
}

// selectAll reuses what it passes to visit.
func (w *world) selectAll(m *model, visit func(locator []byte, row value.Row)) {
	if m.table == nil {
		return
	}
	var (
		list    []string
		terms   []key.Term
		locator []byte
		count   int
	)
	for _, term := range m.table.Locator() {
		list = append(list, term.SQL)
		terms = append(terms, key.Term{Collation: value.Collations(collations)[term.Collation], Desc: term.Desc, Identity: true})
		if term.Collation == "OPAQUE" {
			terms[len(terms)-1].Collation = nil
		}
	}
	for _, at := range m.columns {
		list = append(list, sqlite.Quote(m.table.Columns[at].Name))
	}
	row := make(value.Row, len(m.table.Columns))
	sql := "SELECT " + strings.Join(append(list, "0"), ", ") + " FROM " + sqlite.Quote(m.table.Name) + " NOT INDEXED"
	require.NoError(w.t, w.conn.Each(sql, nil, func(s *sqlite.Stmt) bool {
		locator = locator[:0]
		for i, term := range terms {
			locator = term.Append(locator, s.Column(i))
		}
		if len(terms) == 0 {
			locator = strconv.AppendInt(locator, int64(count), 10)
		}
		for i, at := range m.columns {
			row[at] = s.Column(len(terms) + i)
		}
		count++
		visit(locator, row)
		return true
	}))
}

// apply holds a delta to the contract of table.Delta.
func (w *world) apply(m *model, delta table.Delta) {
	w.t.Helper()
	require.False(w.t, delta.OldRows && len(delta.Ranges) > 0)
	for i, r := range delta.Ranges {
		require.True(w.t, r.From < r.To && (i == 0 || delta.Ranges[i-1].To <= r.From))
		maps.DeleteFunc(m.rows, func(k string, _ value.Row) bool { return r.From <= k && k < r.To })
	}
	seen := map[string]bool{}
	for _, c := range delta.Changes {
		old, had := m.rows[c.Locator]
		switch {
		case seen[c.Locator]:
			w.t.Fatalf("%s: two changes for %q", delta.Table, c.Locator)
		case delta.OldRows && (had != (c.Old != nil) || !value.SameRow(old, c.Old)):
			w.t.Fatalf("%s: the old row is %.200v, not %.200v", delta.Table, old, c.Old)
		case delta.OldRows && value.SameRow(c.Old, c.New), !had && c.New == nil:
			w.t.Fatalf("%s: %q has not changed", delta.Table, c.Locator)
		case c.New == nil:
			delete(m.rows, c.Locator)
		default:
			m.rows[c.Locator] = c.New
		}
		seen[c.Locator] = true
	}
}

func (w *world) check(name string, m *model) {
	w.t.Helper()
	count := 0
	w.selectAll(m, func(locator []byte, row value.Row) {
		count++
		if got, ok := m.rows[string(locator)]; !ok || !value.SameRow(got, row) {
			w.t.Fatalf("%s: at %.60q the model has %.100v, and the file %.100v", name, locator, got, row)
		}
	})
	require.Equal(w.t, count, len(m.rows), "rows of %s", name)
}

// checkShadow recounts the shadow: the censuses, and that each image is in use once or is free.
func (w *world) checkShadow() {
	r := w.reader
	counts, images := map[uint32]*census{}, map[slot]bool{}
	for t := range r.watched {
		counts[t.id] = &census{}
	}
	for number, e := range r.pages.all() {
		counts[e.tree].count(e, 1)
		if parent := r.pages.find(e.parent); e.marks != 0 || images[e.image] || number != r.trees[e.tree].root && (parent == nil || parent.tree != e.tree) {
			w.t.Fatalf("page %d is %+v", number, *e)
		}
		if e.image != 0 {
			images[e.image] = true
		}
	}
	for t := range r.watched {
		require.Equal(w.t, *counts[t.id], t.census, t.name)
	}
	m := &r.images
	require.Equal(w.t, len(m.memory)-len(m.freeMemory)+int(m.inFile)-len(m.freeFile), len(images))
}

// withHandle calls SQLite's C interface, for what SQL cannot do.
func withHandle(conn *sqlite.Conn, call func(tls *libc.TLS, db uintptr, text func(string) uintptr)) {
	tls := libc.NewTLS()
	defer tls.Close()
	var texts []uintptr
	call(tls, uintptr(reflect.ValueOf(conn.Driver()).Elem().FieldByName("db").Uint()), func(s string) uintptr {
		text, _ := libc.CString(s)
		texts = append(texts, text)
		return text
	})
	for _, text := range texts {
		libc.Xfree(tls, text)
	}
}

// writeBlob overwrites one byte of a value in place, and reports whether there was such a byte.
func writeBlob(conn *sqlite.Conn, tableName, column string, rowid int64, offset int, b byte) (ok bool) {
	withHandle(conn, func(tls *libc.TLS, db uintptr, text func(string) uintptr) {
		out := tls.Alloc(8)
		defer tls.Free(8)
		if sqlite3.Xsqlite3_blob_open(tls, db, text("main"), text(tableName), text(column), rowid, 1, out) == sqlite3.SQLITE_OK {
			blob := *sqlite.At[uintptr](out)
			ok = sqlite3.Xsqlite3_blob_write(tls, blob, text(string([]byte{b})), 1, int32(offset)) == sqlite3.SQLITE_OK
			sqlite3.Xsqlite3_blob_close(tls, blob)
		}
	})
	return ok
}

// shell is C SQLite in another process.
type shell struct {
	in  io.WriteCloser
	out *bufio.Reader
}

// startShell returns nil if the program is not installed.
func startShell(t testing.TB, path string) *shell {
	if _, err := exec.LookPath("sqlite3"); err != nil {
		return nil
	}
	cmd := exec.Command("sqlite3", "-batch", path)
	in, err := cmd.StdinPipe()
	require.NoError(t, err)
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	cmd.Stderr = cmd.Stdout
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = in.Close()
		_ = cmd.Wait() // its errors have been reported one by one
	})
	s := &shell{in, bufio.NewReader(out)}
	require.NoError(t, s.Script("PRAGMA busy_timeout = 20000; PRAGMA synchronous = OFF"))
	return s
}

func (s *shell) Script(sql string) error {
	if !strings.HasPrefix(sql, ".") {
		sql += ";"
	}
	if _, err := io.WriteString(s.in, sql+"\n.print finished\n"); err != nil {
		return err
	}
	var output string
	for {
		line, err := s.out.ReadString('\n')
		switch {
		case err != nil:
			return err
		case strings.TrimSpace(line) != "finished":
			output += line
		case strings.Contains(strings.ToLower(output), "error"):
			return fmt.Errorf("sqlite3: %s", output)
		default:
			return nil
		}
	}
}
