package filetable

import (
	"errors"

	"github.com/freshet-db/freshet/storage/sqlitedb"
)

// IgnorePlans is for a subscriber that only copies rows: a changed view or index then reloads no table.
func (s *Store) IgnorePlans() { s.ignorePlans = true }

// Save writes a copy of the watched tables, as of the last Advance, to a file that only its owner can read.
// All must be ready to report old rows.
func (s *Store) Save(path, label string) error {
	if !s.following || s.mustReset {
		return errors.New("the store has lost track of the file")
	}
	return s.reader.Save(path, label)
}

// Restore has a new store's first batch be the net change since a Save with the same label, and not a Reset.
// The caller then watches the same tables. After an error the store is as new.
func (s *Store) Restore(path, label string) error {
	if s.reader == nil {
		return sqlitedb.ErrReplaced
	}
	saved, err := s.reader.Restore(path)
	if err != nil {
		return err
	}
	if saved != label {
		return errors.Join(errors.New("the saved copy is of another state"), s.disconnect(), s.connect())
	}
	s.following, s.mustReset = true, false
	return nil
}
