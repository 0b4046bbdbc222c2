package sqlitedb

import (
	"fmt"
	"regexp"
	"strings"
)

// pragma is an assignment. Its name is in lower case, and its value may be quoted.
type pragma struct{ name, value string }

var pragmaForm = regexp.MustCompile(`^\s*(?i:pragma\s+)?(\w+)\s*=\s*([-+]?\w+|'[^']*'|"[^"]*")[\s;]*$`)

func parsePragma(text string) (p pragma, ok bool) {
	parts := pragmaForm.FindStringSubmatch(text)
	if parts == nil {
		return p, false
	}
	return pragma{strings.ToLower(parts[1]), parts[2]}, true
}

func (p pragma) word() string { return strings.Trim(p.value, `'"`) }

// A value that is neither of these may mean either to SQLite.

func (p pragma) off() bool { return is(p.word(), "0", "off", "false", "no") }
func (p pragma) on() bool  { return is(p.word(), "1", "on", "true", "yes") }

func (p pragma) refuse(why string) error { return fmt.Errorf("pragma %s is refused: %s", p.name, why) }

// CheckPragma refuses an assignment that no store can honour, since it changes what queries answer.
func CheckPragma(assignment string) error {
	p, _ := parsePragma(assignment) // a malformed one is for Open to report
	return p.changesAnswers()
}

// changesAnswers refuses a pragma under which SQLite and the operators would answer differently.
func (p pragma) changesAnswers() error {
	switch {
	case p.name == "case_sensitive_like" && !p.off():
		return p.refuse("views would still ignore case in LIKE; use GLOB to match case")
	case p.name == "reverse_unordered_selects" && !p.off():
		return p.refuse("views would keep their order; use ORDER BY")
	}
	return nil
}

// refused returns why a statement may not be sent to the pool, where a pragma reaches only one connection.
func (s statement) refused() error {
	if !s.sets {
		return nil
	}
	p := pragma{strings.ToLower(s.name), s.value}
	switch {
	case p.name == "locking_mode" && is(p.value, "exclusive"):
		return p.refuse(refusal(p.name))
	case p.name == "full_column_names" && !p.off(), p.name == "short_column_names" && !p.on():
		return p.refuse("views would keep their columns' names; give it to Open with the ivm.Pragma option")
	}
	return p.changesAnswers()
}

// refusal says why a pragma is not allowed as an option, if it is not.
func refusal(name string) string {
	switch name {
	case "synchronous":
		return "use the Synchronous option"
	case "busy_timeout":
		return "use the BusyTimeout option"
	case "query_only":
		return "use the ReadOnly option"
	case "journal_mode":
		return "the file is kept in WAL mode"
	case "locking_mode":
		return "the file is shared by several connections"
	case "encoding":
		return "new files are UTF-8"
	case "writable_schema", "schema_version":
		return "it would hide changes to the schema"
	case "count_changes":
		return "it changes what statements return"
	case "user_version", "application_id", "default_cache_size", "wal_checkpoint", "incremental_vacuum", "optimize":
		return "it writes to the file: send it as a statement"
	}
	return ""
}
