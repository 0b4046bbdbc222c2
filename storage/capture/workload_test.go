package capture

import (
	"fmt"
	"math/rand/v2"
	"strings"

	driver "modernc.org/sqlite"

	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

// shape is a table of the random test. Each has the columns k, a, r, body and n.
type shape struct {
	name, columns, options string
	key                    string // SQL that makes a key of the number i
}

const (
	rest     = "a, r REAL, body TEXT, n INT"
	textKey  = "char(97 + i % 3 - i / 3 % 2 * 32) || (i / 6) || printf('%.*c', iif(i % 11 = 0, 700, 1), 'k') || substr('  ', 1, i % 3)"
	mixedKey = "CASE i % 5 WHEN 0 THEN i - 300 WHEN 1 THEN i / 4.0 WHEN 2 THEN 't' || i WHEN 3 THEN CAST(char(i % 3) || i AS BLOB) ELSE i * 1e17 END"
)

var shapes = []shape{
	{"alias", "k INTEGER PRIMARY KEY, " + rest, "", "i"},
	{"extremes", "k INTEGER PRIMARY KEY, " + rest, "", "iif(i % 2, 9223372036854775807 - i / 2, -9223372036854775807 - 1 + i / 2)"},
	{"hidden", "k TEXT UNIQUE, " + rest, "", "'h' || i"},
	{"noalias", "k INTEGER PRIMARY KEY DESC, " + rest, "", "i"},
	{"computed", "k INTEGER PRIMARY KEY, v AS (n * 2 + length(body)), " + rest + ", s AS (n + 1) STORED", "", "i"},
	{"mixed", rest + ", k PRIMARY KEY", "WITHOUT ROWID", mixedKey},
	{"nocase", "k TEXT, " + rest + ", z REAL DEFAULT 2, PRIMARY KEY (z, k COLLATE NOCASE DESC)", "WITHOUT ROWID", textKey},
	{"rtrim", "k TEXT COLLATE RTRIM PRIMARY KEY, v AS (n + 1), " + rest, "WITHOUT ROWID", textKey},
	{"twice", "k TEXT, " + rest + ", PRIMARY KEY (k COLLATE NOCASE, k)", "WITHOUT ROWID", textKey},
	{"unnamed", "k TEXT UNIQUE, " + rest + ", rowid, _rowid_, oid", "", "'u' || i"},
	{"unwatched", "k INTEGER PRIMARY KEY, " + rest, "", "i"},
	{"collated", "k TEXT COLLATE backwards PRIMARY KEY, " + rest, "WITHOUT ROWID", textKey}, // last, since the shell cannot write it
}

func (s shape) create() string {
	return fmt.Sprintf("CREATE TABLE %s (%s) %s; CREATE INDEX %[1]s_n ON %[1]s (n)", s.name, s.columns, s.options)
}

// workload makes random transactions.
type workload struct {
	*rand.Rand
	shapes   []shape
	keys     int
	pageSize int
	conn     *sqlite.Conn
	shell    *shell // may be nil
	backup   string
	backedUp bool
	columns  int // added so far
	touched  map[string]bool
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func (g *workload) values() string {
	a := pick(g.Rand, "NULL", "i % 2", "-i * i * i * i * i", "i << 20", "i / 7.0", "'é😀' || i", "x'00ff'", "''", "1e999")
	r := pick(g.Rand, "i", "i + 0.5", "NULL", "i << 40")
	size := pick(g.Rand, "5", "20", "i % 90", "i % 90", fmt.Sprintf("iif(i %% 17, 30, %d)", g.IntN(3*g.pageSize)))
	return fmt.Sprintf("%s, %s, printf('%%.*c', %s, '%c'), 200 + i %% 50", a, r, size, 'a'+g.IntN(26))
}

func (g *workload) insert(s shape, count int) string {
	from := g.IntN(g.keys - count + 1)
	return fmt.Sprintf(`WITH RECURSIVE s(i) AS (SELECT %d UNION ALL SELECT i + 1 FROM s LIMIT %d)
		INSERT OR REPLACE INTO %s (k, a, r, body, n) SELECT %s, %s FROM s`, from, count, s.name, s.key, g.values())
}

func (g *workload) key(s shape) string {
	return fmt.Sprintf("(SELECT %s FROM (SELECT %d AS i))", s.key, g.IntN(g.keys))
}

func (g *workload) where(s shape) string {
	switch g.IntN(8) {
	case 0:
		return fmt.Sprintf("k IN (SELECT k FROM %s WHERE k >= %s ORDER BY k LIMIT %d)", s.name, g.key(s), g.IntN(g.keys/4))
	case 1:
		return fmt.Sprintf("n = %d", 200+g.IntN(50))
	case 2:
		return fmt.Sprintf("k = (SELECT k FROM %s WHERE k >= %s AND length(body) > %d ORDER BY k)", s.name, g.key(s), g.pageSize)
	}
	return "k = " + g.key(s)
}

func (g *workload) statement(s shape) string {
	switch n := g.IntN(200); {
	case n < 40:
		return g.insert(s, 1)
	case n < 65:
		return g.insert(s, 1+g.IntN(g.keys/8))
	case n < 67:
		return g.insert(s, g.keys)
	case n < 105:
		return fmt.Sprintf("DELETE FROM %s WHERE %s", s.name, g.where(s))
	case n < 106:
		return "DELETE FROM " + s.name // frees pages without writing them
	case n < 120:
		return fmt.Sprintf("UPDATE OR REPLACE %s SET k = %s WHERE k = %s", s.name, g.key(s), g.key(s))
	case n < 160: // the size stays, so only the last overflow page may be written
		return fmt.Sprintf("UPDATE %s SET n = 200 + (n + 1) %% 50 WHERE %s", s.name, g.where(s))
	}
	return fmt.Sprintf("UPDATE %s SET (a, r, body, n) = (SELECT %s FROM (SELECT %d AS i)) WHERE %s", s.name, g.values(), g.IntN(g.keys), g.where(s))
}

// transaction makes one, in either process.
func (g *workload) transaction() error {
	run, shapes := g.conn.Script, g.shapes
	if g.shell != nil && g.IntN(2) == 0 {
		run, shapes = g.shell.Script, g.shapes[:min(len(g.shapes), len(shapesOfShell))]
	}
	table := func() shape {
		s := pick(g.Rand, shapes...)
		g.touched[s.name] = true
		return s
	}
	var sql []string
	switch n := g.IntN(1000); {
	case n < 30:
		return g.blobWrite()
	case n < 32:
		return g.backUpOrRestore()
	case n < 34:
		if len(g.shapes) > len(shapes) {
			run = g.conn.Script
		}
		sql = []string{"VACUUM"}
	case n < 38:
		return g.fold()
	case n < 50:
		sql = []string{"BEGIN IMMEDIATE", g.ddl(table()), "COMMIT"}
	case n < 90:
		sql = []string{g.statement(table()), "PRAGMA busy_timeout = 0", "PRAGMA wal_checkpoint(" + pick(g.Rand, "PASSIVE", "PASSIVE", "RESTART", "TRUNCATE") + ")", "PRAGMA busy_timeout = 20000"}
	case n < 110:
		sql = []string{pick(g.Rand, "PRAGMA incremental_vacuum(20)", "PRAGMA secure_delete = 0", "PRAGMA secure_delete = 0", "PRAGMA secure_delete = 1")}
	case n < 125:
		g.touched["search"] = true
		sql = []string{fmt.Sprintf("REPLACE INTO search (rowid, words) VALUES (%d, 'word%d')", g.IntN(20), g.IntN(100))}
	case n < 150: // frames are spilled to the WAL, and then taken back
		sql = []string{"PRAGMA cache_size = 5", "BEGIN IMMEDIATE", g.statement(table()), "SAVEPOINT s", g.insert(table(), g.keys/3), g.statement(table()),
			"ROLLBACK TO s", g.insert(table(), g.keys/8), pick(g.Rand, "COMMIT", "COMMIT", "ROLLBACK"), "PRAGMA cache_size = 2000"}
	default:
		sql = []string{"BEGIN IMMEDIATE"}
		for range pick(g.Rand, 1, 1, 1, 2, 4) {
			sql = append(sql, g.statement(table()))
		}
		sql = append(sql, "COMMIT")
	}
	if err := run(strings.Join(sql, "; ")); err != nil {
		return fmt.Errorf("%w in %s", err, sql)
	}
	return nil
}

var shapesOfShell = shapes[:len(shapes)-1]

func (g *workload) ddl(s shape) string {
	g.columns++
	switch g.IntN(6) {
	case 0:
		return fmt.Sprintf("DROP TABLE %s; %s; %s", s.name, s.create(), g.insert(s, g.keys/2))
	case 1:
		return fmt.Sprintf("ALTER TABLE %s ADD c%d %s", s.name, g.columns, pick(g.Rand, "", "REAL DEFAULT 3", "TEXT DEFAULT 1.50", "INT DEFAULT '12'",
			"DEFAULT word", "NUMERIC DEFAULT '1e2'", "DEFAULT x'01'", "DEFAULT true", "TEXT DEFAULT -7", "DEFAULT (CAST(5 AS TEXT))"))
	case 2:
		return fmt.Sprintf("ALTER TABLE %s ADD dropped DEFAULT 1; ALTER TABLE %[1]s DROP dropped", s.name)
	case 3:
		return fmt.Sprintf("DROP INDEX IF EXISTS %s_n", s.name)
	case 4:
		return fmt.Sprintf("CREATE INDEX IF NOT EXISTS %s_n ON %[1]s (n, body)", s.name)
	}
	g.touched["passing"] = true
	return pick(g.Rand, "DROP TABLE IF EXISTS passing", "CREATE TABLE IF NOT EXISTS passing AS SELECT a, n FROM "+s.name)
}

// fold empties the WAL and its index, as is done to an idle file. A reader may be in the way.
func (g *workload) fold() error {
	defer g.conn.SwapBusyTimeout(g.conn.SwapBusyTimeout(0))
	busy, err := g.conn.Value("PRAGMA wal_checkpoint(TRUNCATE)")
	if err != nil || busy.True() {
		return err
	}
	return g.conn.ClearWALIndex()
}

func (g *workload) blobWrite() error {
	name := pick(g.Rand, "alias", "hidden", "unwatched")
	g.touched[name] = true
	rows, err := g.conn.Rows("SELECT rowid, length(body) FROM "+name+" ORDER BY 2 DESC LIMIT 1 OFFSET ?", value.Int(g.Int64N(8)))
	if len(rows) > 0 && rows[0][1].Int() > 0 {
		// An even offset, so that the text stays valid in UTF-16.
		writeBlob(g.conn, name, "body", rows[0][0].Int(), g.IntN(int(rows[0][1].Int()))&^1, byte('A'+g.IntN(26)))
	}
	return err
}

type backer interface {
	NewBackup(string) (*driver.Backup, error)
	NewRestore(string) (*driver.Backup, error)
}

func (g *workload) backUpOrRestore() error {
	start := g.conn.Driver().(backer).NewBackup
	if g.backedUp {
		start = g.conn.Driver().(backer).NewRestore
		for _, s := range g.shapes {
			g.touched[s.name] = true
		}
	}
	g.backedUp = !g.backedUp
	backup, err := start(g.backup)
	if err != nil {
		return err
	}
	if _, err := backup.Step(-1); err != nil {
		return err
	}
	return backup.Finish()
}
