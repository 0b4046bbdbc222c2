package sqlitedb

import (
	"fmt"
	"strings"
)

// verb is what a statement is, as far as locks and transactions care.
type verb uint8

const (
	verbOther       verb = iota // SQLite says whether it writes; compiled anew each time
	verbSelect                  // SELECT, VALUES or WITH; SQLite says whether it writes
	verbChange                  // INSERT, REPLACE, UPDATE or DELETE
	verbDDL                     // CREATE, ALTER or DROP in the main schema
	verbPragma                  // takes effect when it is compiled
	verbInspect                 // only reads, whatever SQLite says: EXPLAIN, VACUUM INTO, PRAGMA journal_mode
	verbBegin                   // deferred
	verbBeginLocked             // IMMEDIATE or EXCLUSIVE
	verbSavepoint
	verbRelease
	verbCommit
	verbRollback
	verbRollbackTo
)

// controls reports whether the statement opens or closes a transaction or savepoint.
func (v verb) controls() bool { return v >= verbBegin }

// statement is one statement of a script.
type statement struct {
	text  string // with nothing after it, or the driver would compile it on every run
	verb  verb
	name  string // of a savepoint or pragma
	sets  bool   // whether a pragma is given a value
	value string
}

// split appends the statements of a script to list. SQLite itself could find their ends only by
// compiling them, which may take effect at once or need those before to have run. For the same reason, it
// is here that a script with a refused pragma fails.
func split(list []statement, script string) ([]statement, error) {
	if at := strings.IndexByte(script, 0); at >= 0 { // SQLite would ignore the rest
		return nil, fmt.Errorf("the SQL has a NUL at byte %d", at)
	}
	rest := tokens{text: script}
	for {
		first := rest.next()
		if first == "" {
			return list, nil
		}
		if first == ";" {
			continue
		}
		from := rest.at - len(first)
		s, trigger := classify(first, rest)
		if err := s.refused(); err != nil {
			return nil, err
		}
		rest.skipStatement(trigger)
		s.text = script[from:rest.at]
		list = append(list, s)
	}
}

// classify reads the start of a statement, and tells whether it has a trigger's body.
func classify(first string, rest tokens) (s statement, trigger bool) {
	switch {
	case is(first, "SELECT", "WITH", "VALUES"):
		s.verb = verbSelect
	case is(first, "INSERT", "UPDATE", "DELETE", "REPLACE"):
		s.verb = verbChange
	case is(first, "CREATE", "ALTER", "DROP"):
		temporary := rest.skip("TEMP", "TEMPORARY")
		rest.skip("UNIQUE", "VIRTUAL")
		trigger = is(rest.next(), "TRIGGER") && is(first, "CREATE")
		if rest.skip("IF") {
			rest.skip("NOT")
			rest.skip("EXISTS")
		}
		schema := rest.name()
		if !temporary && (!rest.skip(".") || is(schema, "main")) {
			s.verb = verbDDL
		}
	case is(first, "PRAGMA"):
		s.verb, s.name = verbPragma, rest.name()
		if rest.skip(".") {
			s.name = rest.name()
		}
		if rest.skip("=", "==", "(") {
			s.sets, s.value = true, rest.name()
		} else if is(s.name, "journal_mode") {
			s.verb = verbInspect
		}
	case is(first, "EXPLAIN"):
		rest.skip("QUERY")
		rest.skip("PLAN")
		explained := rest.next()
		if is(explained, "CREATE", "PRAGMA") {
			s, trigger = classify(explained, rest) // explaining a pragma compiles it, and so applies it
		}
		s.verb = verbInspect
	case is(first, "VACUUM"):
		if is(rest.next(), "INTO") || rest.skip("INTO") {
			s.verb = verbInspect
		}
	case is(first, "BEGIN"):
		s.verb = verbBegin
		if rest.skip("IMMEDIATE", "EXCLUSIVE") {
			s.verb = verbBeginLocked
		}
	case is(first, "SAVEPOINT"):
		s.verb, s.name = verbSavepoint, rest.name()
	case is(first, "RELEASE"):
		rest.skip("SAVEPOINT")
		s.verb, s.name = verbRelease, rest.name()
	case is(first, "COMMIT", "END"):
		s.verb = verbCommit
	case is(first, "ROLLBACK"):
		rest.skip("TRANSACTION")
		s.verb = verbRollback
		if rest.skip("TO") {
			s.verb = verbRollbackTo
		}
	}
	return s, trigger
}

func is(token string, words ...string) bool {
	for _, word := range words {
		if len(token) == len(word) && strings.EqualFold(token, word) {
			return true
		}
	}
	return false
}
