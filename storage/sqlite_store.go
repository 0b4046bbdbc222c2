package storage

import (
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
	weight  int       // of the cache
	home    *database // that it has written to; nil while the cache is all of it
}

type cached struct {
	value  Value // nil if the key is deleted
	weight int
	dirty  bool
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
	entry := cached{v, 1, dirty}
	if v != nil {
		entry.weight = v.weight()
	}
	old, _ := s.cache.Set(key, entry)
	if s.weight += entry.weight - old.weight; s.weight > s.backend.cacheRows {
		s.flush("")
		s.cache.Clear()
		s.weight = 0
	}
}

// flush writes out the changed keys that start with prefix.
func (s *sqliteStore) flush(prefix string) {
	var keys []string
	s.cache.Ascend(prefix, func(k string, entry cached) bool {
		if entry.dirty && strings.HasPrefix(k, prefix) {
			keys = append(keys, k)
		}
		return strings.HasPrefix(k, prefix)
	})
	if len(keys) > 0 {
		s.ok(s.backend.use(&s.home, func(conn *sqlite.Conn) error { return s.write(conn, keys) }))
	}
}

func (s *sqliteStore) write(conn *sqlite.Conn, keys []string) error {
	err := conn.Exec("BEGIN")
	var buf []byte
	for i := 0; i < len(keys) && err == nil; i++ {
		entry, _ := s.cache.Get(keys[i])
		if entry.value == nil {
			err = conn.Exec("DELETE FROM scratch WHERE op_id = ? AND key = ?", s.opID, value.Blob(keys[i]))
		} else {
			buf = entry.value.appendTo(buf[:0])
			err = conn.Exec("REPLACE INTO scratch VALUES (?, ?, ?)", s.opID, value.Blob(keys[i]), value.Blob(key.Borrow(buf)))
		}
		entry.dirty = false
		s.cache.Set(keys[i], entry)
	}
	if err != nil {
		return err
	}
	return conn.Exec("COMMIT")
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
	s.weight -= old.weight
}

func (s *sqliteStore) Scan(prefix string) iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		if s.home != nil {
			s.flush(prefix)
			s.scanTable(prefix, yield)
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
	if s.home != nil {
		_ = s.backend.use(&s.home, func(conn *sqlite.Conn) error { return conn.Exec("DELETE FROM scratch WHERE op_id = ?", s.opID) })
	}
	s.cache.Clear()
	s.weight, s.home = 0, nil
}
