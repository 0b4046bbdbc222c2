package sqlite

import (
	"database/sql/driver"
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"time"
	"unsafe"

	"modernc.org/libc"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// This file holds all that depends on the private parts of the driver and of SQLite. The compiler checks
// the names of SQLite's fields. The rest is checked once, before the first connection is handed out.

// driverVersion is the version of modernc.org/sqlite that this file was written for.
const driverVersion = "v1.63.0"

// At returns the struct at an address in SQLite's memory.
func At[T any](address uintptr) *T {
	return (*T)(unsafe.Pointer(unsafe.SliceData(libc.GoBytes(address, 1))))
}

// Func returns the function that SQLite has a pointer to, which is a Go func value. F must be its type.
func Func[F any](address uintptr) F { return *(*F)(unsafe.Pointer(&address)) }

// Address returns the pointer by which SQLite can call a function. The collector does not see it, so
// the function must be a top-level one or be kept alive.
func Address[F any](function F) uintptr { return *(*uintptr)(unsafe.Pointer(&function)) }

// field is an unexported field of one of the driver's structs.
type field struct {
	name string
	kind reflect.Kind
}

var (
	connHandle = field{"db", reflect.Uintptr}
	stmtHandle = field{"pstmt", reflect.Uintptr}
	// What a driver gives to each connection. It has no way to list them.
	registries = []field{{"udfs", reflect.Map}, {"collations", reflect.Map}, {"connectionHooks", reflect.Slice}}
)

func (f field) check(object any) error {
	if t := reflect.TypeOf(object); t.Kind() == reflect.Pointer && t.Elem().Kind() == reflect.Struct {
		if found, ok := t.Elem().FieldByName(f.name); ok && found.Type.Kind() == f.kind {
			return nil
		}
	}
	return fmt.Errorf("%T has no %s named %s", object, f.kind, f.name)
}

// of returns the field, which can be set. It must have been checked.
func (f field) of(object any) reflect.Value {
	v := reflect.ValueOf(object).Elem().FieldByName(f.name)
	return reflect.NewAt(v.Type(), v.Addr().UnsafePointer()).Elem()
}

func unsupportedDriver(cause error) error {
	if cause == nil {
		return nil
	}
	return fmt.Errorf("this version of modernc.org/sqlite is not supported, and %s is needed: %w", driverVersion, cause)
}

var checkDriver = sync.OnceValue(func() error { return unsupportedDriver(probeDriver()) })

// probeDriver tries everything in this file on a connection that has none of the program's hooks.
func probeDriver() (err error) {
	probe := &sqlite.Driver{}
	for _, registry := range registries {
		if err := registry.check(probe); err != nil {
			return err
		}
	}
	err = errors.Join(
		probe.RegisterCollationUtf8("probe", strings.Compare),
		probe.RegisterScalarFunction("probe", 0, func(*sqlite.FunctionContext, []driver.Value) (driver.Value, error) { return nil, nil }),
	)
	if err != nil {
		return err
	}
	conn, err := probe.Open(":memory:")
	if err != nil {
		return err
	}
	c, err := newConn(conn)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.Close()) }()
	return c.probe()
}

func (c *Conn) probe() error {
	const sql = `SELECT date('now')`
	prepared, err := c.driver.Prepare(sql)
	if err != nil {
		return err
	}
	defer prepared.Close()
	if err := stmtHandle.check(prepared); err != nil {
		return err
	}
	stmt, err := c.Prepare(sql)
	if err != nil {
		return err
	}
	if err := stmt.Each(nil, nil); err != nil {
		return err
	}
	c.setChanges(7)
	c.SwapBusyTimeout(time.Second)
	calls, _ := c.functions()
	switch {
	case !c.ReadOnly(prepared):
		return errors.New("a prepared statement has no handle")
	case !stmt.Clock || c.Counters().Changes != 7 || c.busyTimeout() != time.Second:
		return errors.New("SQLite's fields have changed their meaning")
	case len(c.collations()) == 0 || len(calls) == 0:
		return errors.New("the driver's callbacks cannot be found")
	}
	return c.probePager()
}

// Inherit gives a driver the functions, collations and connection hooks that the program has
// registered globally. Its own names win.
func Inherit(own *sqlite.Driver) error {
	if err := checkDriver(); err != nil {
		return err
	}
	connector, err := sqlite.NewConnector("")
	if err != nil {
		return err
	}
	for _, registry := range registries {
		from, to := registry.of(connector.Driver()), registry.of(own)
		if registry.kind == reflect.Slice {
			to.Set(reflect.AppendSlice(to, from))
			continue
		}
		if to.IsNil() {
			to.Set(reflect.MakeMap(to.Type()))
		}
		for k, v := range from.Seq2() {
			if !to.MapIndex(k).IsValid() {
				to.SetMapIndex(k, v)
			}
		}
	}
	return nil
}

// handleOf returns SQLite's handle of a connection, for which the driver has no accessor.
func handleOf(conn driver.Conn) (uintptr, error) {
	if err := connHandle.check(conn); err != nil {
		return 0, err
	}
	return uintptr(connHandle.of(conn).Uint()), nil
}

// ReadOnly reports whether a statement that the driver prepared is a single one that makes no direct
// change to a file.
func (c *Conn) ReadOnly(stmt driver.Stmt) bool {
	handle := uintptr(stmtHandle.of(stmt).Uint())
	return handle != 0 && sqlite3.Xsqlite3_stmt_readonly(c.tls, handle) != 0
}

func (c *Conn) fields() *sqlite3.Tsqlite3 { return At[sqlite3.Tsqlite3](c.db) }

func (c *Conn) setChanges(n int64) { c.fields().FnChange = n }

func (c *Conn) busyTimeout() time.Duration {
	return time.Duration(c.fields().FbusyTimeout) * time.Millisecond
}

// pager returns that of the main database.
func (c *Conn) pager() *sqlite3.TPager {
	btree := At[sqlite3.TBtree](At[sqlite3.TDb](c.fields().FaDb).FpBt)
	return At[sqlite3.TPager](At[sqlite3.TBtShared](btree.FpBt).FpPager)
}

// pagesVisited counts the main database's pages that were found in the cache, and those that were not.
func (c *Conn) pagesVisited() (cached, cold uint32) {
	counts := &c.pager().FaStat
	return counts[sqlite3.PAGER_STAT_HIT], counts[sqlite3.PAGER_STAT_MISS]
}

// walIndex is the headers of the wal-index, as a connection has them.
type walIndex struct {
	shared   *[2]indexHeader
	snapshot *indexHeader // the copy that the last read transaction took
	reading  bool         // that transaction is still open
}

func (c *Conn) walIndex() (walIndex, error) {
	address := c.pager().FpWal
	if address == 0 {
		return walIndex{}, errNoWAL
	}
	wal := At[sqlite3.TWal](address)
	// A connection that may not write the -shm file builds an index of its own while no writer is connected.
	if wal.FbShmUnreliable != 0 || wal.FnWiData == 0 || *At[uintptr](wal.FapWiData) == 0 {
		return walIndex{}, errPrivateIndex
	}
	return walIndex{At[[2]indexHeader](*At[uintptr](wal.FapWiData)), (*indexHeader)(unsafe.Pointer(&wal.Fhdr)), wal.FreadLock >= 0}, nil
}

// probePager checks what it can of the way to the WAL, which a database in memory does not have.
func (c *Conn) probePager() error {
	if err := c.Script(`PRAGMA page_size = 2048; CREATE TABLE probe (a)`); err != nil {
		return err
	}
	page, err := c.AppendPage(nil, 2)
	if err != nil {
		return err
	}
	var header sqlite3.TWalIndexHdr
	if len(page) != 2048 || c.pager().FpageSize != 2048 || c.pager().FpWal != 0 ||
		unsafe.Sizeof(header) != indexHeaderSize || unsafe.Offsetof(header.FiChange) != atCommits ||
		unsafe.Offsetof(header.FmxFrame) != atFrames || unsafe.Offsetof(header.FaSalt) != atSalt {
		return errors.New("SQLite's pager has changed its fields")
	}
	return nil
}

// replaceClock gives the connection a VFS of its own that asks a function for the time. It is freed after the connection.
func (c *Conn) replaceClock(read func(tls *libc.TLS, vfs, result uintptr) int32) {
	c.vfs = sqlite3.Xsqlite3_malloc(c.tls, int32(unsafe.Sizeof(sqlite3.Tsqlite3_vfs{})))
	own := At[sqlite3.Tsqlite3_vfs](c.vfs)
	*own = *At[sqlite3.Tsqlite3_vfs](c.fields().FpVfs)
	own.FxCurrentTimeInt64 = Address(read)
	c.fields().FpVfs = c.vfs
}

// readClock relies on SQLite noting the time when a step first asks for it, however 'now' reached the function.
func (s *Stmt) readClock() bool { return At[sqlite3.TVdbe](s.handle).FiCurrentTime != 0 }

// The types of SQLite's callbacks.
type (
	compareFunc = func(tls *libc.TLS, arg uintptr, nLeft int32, left uintptr, nRight int32, right uintptr) int32
	commitFunc  = func(tls *libc.TLS, arg uintptr) int32
	callFunc    = func(tls *libc.TLS, ctx uintptr, argc int32, argv uintptr)
	finishFunc  = func(tls *libc.TLS, ctx uintptr)
)

// callback is a place where SQLite keeps a function of type F.
type callback[F any] struct {
	name string
	at   *uintptr
}

func (b callback[F]) get() F { return Func[F](*b.at) }

func (b callback[F]) set(c *Conn, function F) {
	c.guards = append(c.guards, function)
	*b.at = Address(function)
}

func (c *Conn) commitHook() callback[commitFunc] {
	return callback[commitFunc]{at: &c.fields().FxCommitCallback}
}

// collations returns those that were registered with the driver.
func (c *Conn) collations() (found []callback[compareFunc]) {
	for _, address := range entries(&c.fields().FaCollSeq) {
		collation := At[sqlite3.TCollSeq](address) // the first of three, which is for UTF-8
		found = appendDrivers(found, collation.FzName, &collation.FxCmp)
	}
	return found
}

// functions returns the parts of those that were registered with the driver.
func (c *Conn) functions() (calls []callback[callFunc], finishes []callback[finishFunc]) {
	for _, address := range entries(&c.fields().FaFunc) {
		for address != 0 {
			function := At[sqlite3.TFuncDef](address)
			calls = appendDrivers(calls, function.FzName, &function.FxSFunc, &function.FxInverse)
			finishes = appendDrivers(finishes, function.FzName, &function.FxFinalize, &function.FxValue)
			address = function.FpNext
		}
	}
	return calls, finishes
}

// appendDrivers appends the places that hold a func of the driver's, which calls the program's, and not
// SQLite's own or nil.
func appendDrivers[F any](found []callback[F], name uintptr, places ...*uintptr) []callback[F] {
	for _, at := range places {
		code := runtime.FuncForPC(reflect.ValueOf(Func[F](*at)).Pointer())
		if strings.HasPrefix(code.Name(), "modernc.org/sqlite.") {
			found = append(found, callback[F]{libc.GoString(name), at})
		}
	}
	return found
}

// entries returns the values in one of SQLite's hash tables.
func entries(hash *sqlite3.THash) (values []uintptr) {
	for address := hash.Ffirst; address != 0; {
		element := At[sqlite3.THashElem](address)
		values = append(values, element.Fdata)
		address = element.Fnext
	}
	return values
}
