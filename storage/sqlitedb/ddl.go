package sqlitedb

import (
	"github.com/freshet-db/freshet/internal/sqlite"
)

// runDDL runs a statement between the DDL hooks, all or nothing. The session holds the slot.
func (s *session) runDDL(in scope, st statement, r *request) error {
	if s.db.hooks.BeforeDDL == nil && s.db.hooks.AfterDDL == nil {
		return s.execute(in, st, r)
	}
	l := s.link
	if s.tx == nil {
		err := s.retryBusy(in, l.lock)
		if err == nil {
			err = s.betweenHooks(in, st, r)
		}
		if err == nil {
			err = s.execute(in, commit, &request{})
		}
		return also(err, s.undo())
	}
	if err := l.Exec(`SAVEPOINT freshet_ddl`); err != nil {
		return err
	}
	err := s.betweenHooks(in, st, r)
	if s.link == nil || !l.InTransaction() {
		return err
	}
	end := `RELEASE freshet_ddl`
	if err != nil {
		end = `ROLLBACK TO freshet_ddl; ` + end
	}
	if failed := l.Script(end); failed != nil {
		return also(also(err, failed), s.undo())
	}
	return err
}

func (s *session) betweenHooks(in scope, st statement, r *request) error {
	if err := s.link.unnoticed(s.db.hooks.BeforeDDL); err != nil {
		return err
	}
	err := s.execute(in, st, r)
	if s.link.InTransaction() {
		return also(err, s.link.unnoticed(s.db.hooks.AfterDDL))
	}
	// SQLite has rolled everything back. The hook is still owed its call, which must leave nothing.
	if s.link.Exec(`BEGIN`) == nil {
		_ = s.link.unnoticed(s.db.hooks.AfterDDL)
	}
	return also(err, s.undo())
}

// unnoticed runs a hook and leaves changes() and last_insert_rowid() as they were.
func (l *link) unnoticed(hook func(*sqlite.Conn) error) error {
	if hook == nil {
		return nil
	}
	defer l.SetCounters(l.Counters())
	return typed(hook(l.Conn))
}
