package durable

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/freshet-db/freshet/internal/result"
	"github.com/freshet-db/freshet/internal/value"
)

// Errors of input.
var (
	ErrInvalidName = errors.New("invalid name")
	ErrInvalidJSON = errors.New("invalid JSON")
)

// Limits, in bytes.
const (
	MaxName = 255
	MaxKey  = 1024
	MaxJSON = 16 << 20
)

// Reserved reports whether a name is of the kind that Freshet keeps for itself.
func Reserved(name string) bool { return strings.HasPrefix(value.Lower(name), "_freshet") }

// CheckName checks the name of what: an owner, a stream and so on.
func CheckName(what, name string) error {
	if err := checkText(what, name, MaxName); err != nil || !Reserved(name) {
		return err
	}
	return fmt.Errorf("%w: the %s %q is reserved, like all that begin with _freshet", ErrInvalidName, what, name)
}

// CheckKey checks a record's key.
func CheckKey(key string) error { return checkText("key", key, MaxKey) }

func checkText(what, text string, most int) error {
	switch {
	case len(text) > most:
		return fmt.Errorf("%w: the %s has %d bytes, and may have %d", ErrInvalidName, what, len(text), most)
	case strings.TrimSpace(text) == "":
		return fmt.Errorf("%w: the %s is empty or blank", ErrInvalidName, what)
	case !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl):
		return fmt.Errorf("%w: the %s %q has a control character or is not UTF-8", ErrInvalidName, what, text)
	}
	return nil
}

// CheckJSON checks that data is one JSON value that SQLite's functions can read.
func CheckJSON(data []byte) error {
	switch {
	case len(data) > MaxJSON:
		return fmt.Errorf("%w: it has %d bytes, and may have %d", ErrInvalidJSON, len(data), MaxJSON)
	case !utf8.Valid(data):
		return fmt.Errorf("%w: it is not UTF-8", ErrInvalidJSON)
	case json.Valid(data) && bytes.Count(data, []byte("["))+bytes.Count(data, []byte("{")) <= result.MaxDepth:
		return nil
	}
	if _, err := result.ParseJSON(string(data)); err != nil { // it is slower, but names the fault and measures depth
		return fmt.Errorf("%w: %w", ErrInvalidJSON, err)
	}
	return nil
}
