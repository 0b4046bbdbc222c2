package sqlitedb

import (
	"context"
	"database/sql/driver"

	modernc "modernc.org/sqlite"
)

// This is what sql.Conn.Raw offers of the driver's own connection. Work on that takes no turn at the slot, so
// it is like another pool's: it waits for SQLite's lock, and views find its commits in the WAL.

type copier interface {
	NewBackup(uri string) (*modernc.Backup, error)
	NewRestore(uri string) (*modernc.Backup, error)
	Serialize() ([]byte, error)
}

// expose returns the driver's connection. The session cannot tell when that is in use or what has been set
// on it, so it stays open until the session goes back to the pool, and is then closed.
func (s *session) expose() (conn driver.Conn, err error) {
	err = s.call(context.Background(), func(in scope) error {
		if err := s.borrow(in); err != nil {
			return err
		}
		if len(s.reading) == 0 {
			s.link.cache.Clear() // many limits apply only to compiling
		}
		s.exposed, conn = s.link, s.link.Driver()
		return nil
	})
	return conn, err
}

func (s *session) closeExposed() {
	if s.exposed == nil {
		return
	}
	_ = s.exposed.close() // nobody is left to tell
	s.link, s.exposed, s.setForeignKeys, s.worked = nil, nil, false, false
}

// Unwrap is how the driver's Limit finds its connection. It returns nil if there is none to be had.
func (s *session) Unwrap() driver.Conn {
	conn, _ := s.expose()
	return conn
}

// NewBackup starts to copy the database to another.
func (s *session) NewBackup(uri string) (*modernc.Backup, error) {
	conn, err := s.expose()
	if err != nil {
		return nil, err
	}
	return conn.(copier).NewBackup(uri)
}

// NewRestore starts to replace the database's content with another's.
func (s *session) NewRestore(uri string) (*modernc.Backup, error) {
	if s.db.ReadOnly() {
		return nil, ErrReadOnly
	}
	conn, err := s.expose()
	if err != nil {
		return nil, err
	}
	return conn.(copier).NewRestore(uri)
}

// Serialize returns the database's bytes. There is no Deserialize, which would take the connection off the file.
func (s *session) Serialize() ([]byte, error) {
	conn, err := s.expose()
	if err != nil {
		return nil, err
	}
	return conn.(copier).Serialize()
}
