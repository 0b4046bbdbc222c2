package sqlitedb

import (
	"context"
	"database/sql"
	"slices"
)

// ExecWhole runs a script on a connection of a DB's pool so that a failure leaves nothing half done, and
// reports whether a transaction is then open.
//
// The script is all or nothing, except that what comes before its own transaction control, or before a
// statement such as VACUUM, stands. If a script with transaction control fails, the open transaction is rolled back.
func ExecWhole(ctx context.Context, conn *sql.Conn, script string) (open bool, err error) {
	list, err := split(nil, script)
	failure := conn.Raw(func(driverConn any) error {
		s := driverConn.(*session)
		defer func() { open = s.inTransaction() }()
		if err != nil {
			return nil
		}
		nested := s.inTransaction()
		guarded, failed := s.runGuarded(ctx, list)
		err = failed
		switch {
		case err == nil:
		case nested && s.inTransaction() && !slices.ContainsFunc(list, func(st statement) bool { return st.verb.controls() }):
			if guarded {
				_, failed = s.ExecContext(context.Background(), "ROLLBACK TO freshet_whole; RELEASE freshet_whole", nil)
				return failed
			}
		default:
			s.mu.Lock()
			defer s.mu.Unlock()
			if s.tx != nil {
				failed, s.tx = s.rollBack(), nil
				return failed
			}
		}
		return nil
	})
	return open, also(err, failure)
}

// runGuarded puts a savepoint around each run of statements that mean the same inside one. After a
// failure, it reports whether that savepoint is open.
func (s *session) runGuarded(ctx context.Context, list []statement) (guarded bool, err error) {
	guard := func(want bool) (err error) {
		if want != guarded {
			text := "RELEASE freshet_whole"
			if want {
				text = "SAVEPOINT freshet_whole"
			}
			_, err = s.ExecContext(ctx, text, nil)
			if err == nil {
				guarded = want
			}
		}
		return err
	}
	for _, st := range list {
		err = guard(!st.standsAlone())
		if err == nil {
			_, err = s.ExecContext(ctx, st.text, nil)
		}
		if err != nil {
			return guarded, err
		}
	}
	err = guard(false)
	return guarded, err
}

// standsAlone reports whether a savepoint around the statement would change its meaning, or make it fail.
func (st statement) standsAlone() bool {
	if st.verb == verbPragma || st.verb == verbInspect && st.name != "" {
		return is(st.name, "foreign_keys", "journal_mode", "synchronous", "temp_store", "wal_checkpoint")
	}
	return st.verb.controls() || is((&tokens{text: st.text}).next(), "VACUUM", "ATTACH", "DETACH")
}

func (s *session) inTransaction() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.tx != nil && s.tx.ended == nil
}
