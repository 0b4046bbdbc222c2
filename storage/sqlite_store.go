package storage

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"strconv"
	"strings"

	"github.com/tidwall/btree"

	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

// sqliteStore holds its latest values in memory and writes them out together, so state that is hot or
// short-lived is never encoded.
type sqliteStore struct {
	backend *SQLite
	opID    value.Value
	fail    func(error)
	cache   btree.Map[string, cached]
	cached  int       // bytes in the cache
	onDisk  int64     // bytes that its writes have added to the database
	home    *database // that it has written to; nil while the cache is all of it
}

// batchRows are copied or deleted at a time.
const batchRows = 512

type cached struct {
	value Value // nil if the key is deleted
	bytes int
	dirty bool
}

func (s *sqliteStore) ok(err error) bool {
	if err != nil {
		s.fail(fmt.Errorf("scratch storage: %w", err))
	}
	return err == nil
}

func (s *sqliteStore) rows(sql string, args ...value.Value) []value.Row {
	var rows []value.Row
	if !s.ok(s.backend.use(&s.home, func(conn *sqlite.Conn) (err error) {
		rows, err = conn.Rows(sql, append(value.Row{s.opID}, args...)...)
		return err
	})) {
		return nil
	}
	return rows
}

func (s *sqliteStore) remember(key string, v Value, dirty bool) {
	entry := cached{v, keyBytes + len(key), dirty}
	if v != nil {
		entry.bytes += v.Size()
	}
	old, _ := s.cache.Set(key, entry)
	s.cached += entry.bytes - old.bytes
	if s.cached > s.backend.cacheBytes {
		s.ok(s.evict())
	}
}

// evict empties the cache, unless there is no database to take it.
func (s *sqliteStore) evict() error {
	err := s.flush("")
	if err == nil || s.home != nil {
		s.cache.Clear()
		s.cached = 0
	}
	return err
}

// flush writes out the changed keys that start with prefix.
func (s *sqliteStore) flush(prefix string) error {
	var changed []pair
	s.cache.Ascend(prefix, func(k string, entry cached) bool {
		if entry.dirty && strings.HasPrefix(k, prefix) {
			changed = append(changed, pair{key: k, value: entry.value})
		}
		return strings.HasPrefix(k, prefix)
	})
	if err := s.write(changed); err != nil {
		return err
	}
	for _, written := range changed {
		entry, _ := s.cache.Get(written.key)
		entry.dirty = false
		s.cache.Set(written.key, entry)
	}
	return nil
}

// copyFrom writes a batch at a time, so that other stores get their turn at the database.
func (s *sqliteStore) copyFrom(ctx context.Context, source Storage) error {
	batch := make([]pair, 0, batchRows)
	for k, v := range source.Scan("") {
		batch = append(batch, pair{key: k, value: v})
		if len(batch) < cap(batch) {
			continue
		}
		if err := cmp.Or(s.write(batch), ctx.Err()); err != nil {
			return err
		}
		batch = batch[:0]
	}
	return s.write(batch)
}

// write sets keys, and deletes those whose value is nil.
func (s *sqliteStore) write(pairs []pair) error {
	if len(pairs) == 0 {
		return nil
	}
	return s.change(func(conn *sqlite.Conn) error {
		err := conn.Exec("BEGIN")
		var buf []byte
		for i := 0; i < len(pairs) && err == nil; i++ {
			if k, v := value.Blob(pairs[i].key), pairs[i].value; v == nil {
				err = conn.Exec("DELETE FROM scratch WHERE op_id = ? AND key = ?", s.opID, k)
			} else {
				buf = v.appendTo(buf[:0])
				err = conn.Exec("REPLACE INTO scratch VALUES (?, ?, ?)", s.opID, k, value.Blob(key.Borrow(buf)))
			}
		}
		if err != nil {
			return err
		}
		return conn.Exec("COMMIT")
	})
}

// change runs work that writes to the database, and counts the room that it takes there.
func (s *sqliteStore) change(work func(*sqlite.Conn) error) error {
	return s.backend.use(&s.home, func(conn *sqlite.Conn) error {
		if err := work(conn); err != nil {
			return err
		}
		growth, err := s.home.growth()
		s.onDisk += growth
		return err
	})
}

func (s *sqliteStore) Set(key string, v Value) { s.remember(key, v, true) }

func (s *sqliteStore) Get(key string) (Value, bool) {
	if entry, ok := s.cache.Get(key); ok || s.home == nil {
		return entry.value, entry.value != nil
	}
	for _, row := range s.rows("SELECT value FROM scratch WHERE op_id = ? AND key = ?", value.Blob(key)) {
		if v, err := decode([]byte(row[0].Text())); s.ok(err) {
			s.remember(strings.Clone(key), v, false)
			return v, true
		}
	}
	return nil, false
}

func (s *sqliteStore) Del(key string) {
	if s.home != nil {
		s.remember(strings.Clone(key), nil, true)
		return
	}
	old, _ := s.cache.Delete(key)
	s.cached -= old.bytes
}

func (s *sqliteStore) Scan(prefix string) iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		if s.home != nil {
			if s.ok(s.flush(prefix)) {
				s.scanTable(prefix, yield)
			}
			return
		}
		s.cache.Ascend(prefix, func(k string, entry cached) bool {
			return strings.HasPrefix(k, prefix) && yield(k, entry.value)
		})
	}
}

// scanTable reads a batch at a time, so that the connection is free while the caller works.
func (s *sqliteStore) scanTable(prefix string, yield func(string, Value) bool) {
	const batch = 256
	sql, args := "SELECT key, value FROM scratch WHERE op_id = ?1 AND key >= ?2", value.Row{value.Null}
	// No blob is greater than all others, so a prefix of nothing but 0xFF has no upper bound.
	if end := []byte(prefix); len(end) > strings.Count(prefix, "\xff") {
		for end[len(end)-1] == 0xff {
			end = end[:len(end)-1]
		}
		end[len(end)-1]++
		sql, args = sql+" AND key < ?3", append(args, value.Blob(string(end)))
	}
	sql += " ORDER BY key LIMIT " + strconv.Itoa(batch)
	for from, more := prefix, true; more; {
		args[0] = value.Blob(from)
		rows := s.rows(sql, args...)
		for _, row := range rows {
			v, err := decode([]byte(row[1].Text()))
			if !s.ok(err) || !yield(row[0].Text(), v) {
				return
			}
			from = row[0].Text() + "\x00"
		}
		more = len(rows) == batch
	}
}

// Clear cannot fail: if the DELETE does, the rows go with their database.
func (s *sqliteStore) Clear() {
	for more := s.home != nil; more; {
		more = false
		_ = s.change(func(conn *sqlite.Conn) (err error) {
			more, err = s.deleteBatch(conn)
			return err
		})
	}
	s.cache.Clear()
	s.cached, s.onDisk, s.home = 0, 0, nil
}

// deleteBatch deletes the first rows only, so that other stores get their turn at the database.
func (s *sqliteStore) deleteBatch(conn *sqlite.Conn) (more bool, err error) {
	next, err := conn.Rows("SELECT key FROM scratch WHERE op_id = ? ORDER BY key LIMIT 1 OFFSET ?", s.opID, value.Int(batchRows))
	if err != nil {
		return false, err
	}
	if len(next) == 0 {
		return false, conn.Exec("DELETE FROM scratch WHERE op_id = ?", s.opID)
	}
	return true, conn.Exec("DELETE FROM scratch WHERE op_id = ? AND key < ?", s.opID, next[0][0])
}
