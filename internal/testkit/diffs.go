package testkit

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/result"
	"github.com/freshet-db/freshet/internal/value"
)

func rowsOf(s *engine.Snapshot) (rows []value.Row) {
	for _, row := range s.Rows.All() {
		rows = append(rows, row)
	}
	return rows
}

// checkDiffs folds both kinds of diff into the rows before, which are nil for a new view.
func checkDiffs(before, now *engine.Snapshot) error {
	identities := map[string]bool{}
	for k := range now.Rows.All() {
		identities[key.Identity(k)] = true
	}
	if len(identities) != now.Rows.Len() {
		return errors.New("rows share an identity")
	}
	if before == nil {
		return nil
	}
	return errors.Join(checkChanges(before, now), checkPatch(before, now))
}

func checkChanges(before, now *engine.Snapshot) error {
	rows, changed := rowsOf(before), map[string]bool{}
	for _, c := range now.Changes(before) {
		if changed[c.Key] || c.Kind == result.Changed && value.SameRow(c.Old, c.New) {
			return fmt.Errorf("a row is sent again: %+v", c)
		}
		changed[c.Key] = true
		if c.Kind != result.Entered {
			if !value.SameRow(rows[c.From], c.Old) {
				return fmt.Errorf("the old row is not in its place: %+v", c)
			}
			rows = slices.Delete(rows, c.From, c.From+1)
		}
		if c.Kind != result.Left {
			rows = slices.Insert(rows, c.To, c.New)
		}
	}
	if !slices.EqualFunc(rows, rowsOf(now), value.SameRow) {
		return errors.New("the changes do not give the result")
	}
	return nil
}

func decode(text []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode(into)
}

func checkPatch(before, now *engine.Snapshot) error {
	var (
		rows, want any
		operations []struct {
			Op, From, Path string
			Value          any
		}
		removed []any
		patch   = now.Patch(before)
	)
	err := errors.Join(decode(before.AppendJSON(nil), &rows), decode(now.AppendJSON(nil), &want))
	if len(patch) > 0 {
		err = errors.Join(err, decode(patch, &operations))
		if reflect.DeepEqual(rows, want) {
			return fmt.Errorf("a patch changes nothing: %s", patch)
		}
	}
	for _, o := range operations {
		var old any
		if o.Op == "move" {
			rows = edit(rows, o.From, &o.Value, false)
		} else if o.Op != "add" {
			rows = edit(rows, o.Path, &old, false)
		}
		if o.Op != "remove" {
			rows = edit(rows, o.Path, &o.Value, true)
		}
		wholeRow, same := strings.Count(o.Path, "/") == 1, func(v any) bool { return reflect.DeepEqual(v, o.Value) }
		if o.Op == "replace" && same(old) || o.Op == "add" && wholeRow && slices.ContainsFunc(removed, same) {
			return fmt.Errorf("a patch sends %v again: %.500s", o.Value, patch)
		}
		if o.Op == "remove" && wholeRow {
			removed = append(removed, old)
		}
	}
	if err == nil && !reflect.DeepEqual(rows, want) {
		return fmt.Errorf("the patch does not give the result: %.500s", patch)
	}
	return err
}

var unescape = strings.NewReplacer("~1", "/", "~0", "~")

// edit puts v into a document at a JSON Pointer, or takes what is there out into v.
func edit(document any, pointer string, v *any, put bool) any {
	name, rest, deeper := strings.Cut(pointer[1:], "/")
	if object, ok := document.(map[string]any); ok {
		name = unescape.Replace(name)
		switch {
		case deeper:
			object[name] = edit(object[name], "/"+rest, v, put)
		case put:
			object[name] = *v
		default:
			*v = object[name]
			delete(object, name)
		}
		return object
	}
	array := document.([]any)
	switch at, _ := strconv.Atoi(name); {
	case deeper:
		array[at] = edit(array[at], "/"+rest, v, put)
		return array
	case put:
		return slices.Insert(array, at, *v)
	default:
		*v = array[at]
		return slices.Delete(array, at, at+1)
	}
}
