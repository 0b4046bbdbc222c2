package sqlitedb

// runDDL runs a statement and its check, all or nothing. The session holds the slot.
func (s *session) runDDL(in scope, st statement, r *request) error {
	if s.db.options.CheckDDL == nil {
		return s.execute(in, st, r)
	}
	l := s.link
	if s.tx == nil {
		err := s.retryBusy(in, l.lock)
		if err == nil {
			err = s.checked(in, st, r)
		}
		if err == nil {
			err = s.execute(in, commit, &request{})
		}
		return also(err, s.undo())
	}
	if err := l.Exec(`SAVEPOINT freshet_ddl`); err != nil {
		return err
	}
	err := s.checked(in, st, r)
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

func (s *session) checked(in scope, st statement, r *request) error {
	if err := s.execute(in, st, r); err != nil {
		return err
	}
	return typed(s.db.options.CheckDDL(s.link.Conn))
}
