package vfs

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"modernc.org/libc"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/freshet-db/freshet/internal/sqlite"
)

// A place in each copy of the index's header: the count of commits.
const inFirstCopy, inSecondCopy = 8, 56

// tornIndex is a guarded file whose index can be damaged.
type tornIndex struct {
	t          *testing.T
	conn       *sqlite.Conn
	index      *os.File
	writeLocks int // that have been taken
}

func newTornIndex(t *testing.T) *tornIndex {
	path := filepath.Join(t.TempDir(), "app.db")
	guard(t, path)
	x := &tornIndex{t: t, conn: connect(t, path, create+`INSERT INTO t VALUES (7)`)}
	var err error
	x.index, err = os.OpenFile(path+"-shm", os.O_RDWR, 0)
	require.NoError(t, err)
	system := systemIndexLock
	systemIndexLock = func(tls *libc.TLS, file uintptr, first, count, flags int32) int32 {
		if first == sqlite.WALWriteLock && flags&sqlite3.SQLITE_SHM_LOCK != 0 {
			x.writeLocks++
		}
		return system(tls, file, first, count, flags)
	}
	t.Cleanup(func() {
		systemIndexLock = system
		require.NoError(t, x.index.Close())
		require.NoError(t, x.conn.Close())
	})
	return x
}

func (x *tornIndex) flip(at int64) {
	var b [1]byte
	_, err := x.index.ReadAt(b[:], at)
	require.NoError(x.t, err)
	_, err = x.index.WriteAt([]byte{^b[0]}, at)
	require.NoError(x.t, err)
}

func (x *tornIndex) read() {
	v, err := x.conn.Value(`SELECT v FROM t`)
	require.NoError(x.t, err)
	require.EqualValues(x.t, 7, v.Int())
}

// onBarrier is called between SQLite's reads of the two copies.
var onBarrier func()

func barrier(*libc.TLS, uintptr) { onBarrier() }

func TestAReaderThatRacesWithACommitLeavesTheWriteLock(t *testing.T) {
	x := newTornIndex(t)
	tls := libc.NewTLS()
	defer tls.Close()
	methods := posixMethods(tls)
	system := methods.FxShmBarrier
	methods.FxShmBarrier = sqlite.Address(barrier)
	onBarrier = func() {
		x.flip(inFirstCopy)
		methods.FxShmBarrier = system
	}
	x.flip(inFirstCopy)
	x.read()
	require.Equal(t, system, methods.FxShmBarrier, "the header was mended during the read")
	require.Zero(t, x.writeLocks)

	require.NoError(t, x.conn.Script(`UPDATE t SET v = 8; PRAGMA wal_checkpoint(TRUNCATE)`))
	require.NoError(t, x.conn.ClearWALIndex())
	require.Equal(t, 3, x.writeLocks)
}

func TestAReaderRecoversAnIndexThatStaysBroken(t *testing.T) {
	for name, places := range map[string][]int64{"torn": {inSecondCopy}, "bad checksum": {inFirstCopy, inSecondCopy}} {
		t.Run(name, func(t *testing.T) {
			x := newTornIndex(t)
			for _, at := range places {
				x.flip(at)
			}
			x.read()
			require.Equal(t, 1, x.writeLocks)
		})
	}
}
