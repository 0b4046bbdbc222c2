package persist

import (
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-db/freshet/internal/result"
	"github.com/freshet-db/freshet/internal/value"
)

// A stored row is the JSON object that package result writes, which SQL and any other reader can use. That loses
// some values: text that is not UTF-8, JSON that looks like a blob, the spelling of an escape. The row then
// ends with one more member, which maps each such column to {"text": HEX} or {"json": HEX}.
//
// No column's name has a NUL, so a row of format 1, which never has the member, reads by the same rule.
const (
	exactMember = "\x00exact"
	exactKey    = `"\u0000exact":`
	exactFormat = 2 // of the views and streams that may hold it
)

func encodeRow(names []string, cells value.Row) string {
	text := result.AppendRow(nil, names, cells)
	var exact []string
	for i, cell := range cells {
		if survivesJSON(cell) {
			continue
		}
		kind := "text"
		if cell.IsJSON() {
			kind = "json"
		}
		exact = append(exact, fmt.Sprintf(`%s:{"%s":"%x"}`, result.AppendString(nil, names[i]), kind, cell.Text()))
	}
	if len(exact) == 0 {
		return string(text)
	}
	return string(text[:len(text)-1]) + "," + exactKey + "{" + strings.Join(exact, ",") + "}}"
}

// hasExact reports whether an event may have a row with exact values. A nested member can pass for them.
func hasExact(event string) bool { return strings.Contains(event, exactKey) }

func survivesJSON(cell value.Value) bool {
	if !cell.IsJSON() {
		return cell.Kind() != value.KindText || utf8.ValidString(cell.Text())
	}
	back := parseCell(string(result.AppendValue(nil, cell)))
	return back.IsJSON() && back.Text() == cell.Text()
}

// parseRow undoes encodeRow. It parses each cell apart, since one may be nested as deeply as JSON allows.
func parseRow(text string) (names []string, cells value.Row, err error) {
	decoder := jsontext.NewDecoder(strings.NewReader(text), jsontext.AllowDuplicateNames(true))
	token, err := decoder.ReadToken()
	if err != nil || token.Kind() != '{' {
		return nil, nil, errors.New("a row is not a JSON object")
	}
	for decoder.PeekKind() != '}' {
		token, err := decoder.ReadToken()
		if err != nil {
			return nil, nil, err
		}
		name := token.String()
		member, err := decoder.ReadValue()
		if err != nil {
			return nil, nil, err
		}
		cell := parseCell(string(member))
		if name == exactMember {
			return names, cells, restoreExact(names, cells, cell)
		}
		names = append(names, name)
		cells = append(cells, cell)
	}
	return names, cells, nil
}

func parseCell(text string) value.Value {
	cell := result.Parsed(value.JSON(text))
	if tag, bytes := parseTagged(cell); tag == result.BlobMember {
		return value.Blob(bytes)
	}
	return cell
}

// parseTagged reads {TAG: HEX}. The tag is empty if v is anything else.
func parseTagged(v value.Value) (tag, bytes string) {
	if v.Kind() != value.KindObject {
		return "", ""
	}
	names, members := v.Members()
	if len(members) != 1 || members[0].Kind() != value.KindText {
		return "", ""
	}
	decoded, err := hex.DecodeString(members[0].Text())
	if err != nil {
		return "", ""
	}
	return names.List[0], string(decoded)
}

func restoreExact(names []string, cells value.Row, exact value.Value) error {
	if exact.Kind() != value.KindObject {
		return errors.New("a row's exact values are not a JSON object")
	}
	columns, members := exact.Members()
	for i, column := range columns.List {
		at := slices.Index(names, column)
		switch tag, bytes := parseTagged(members[i]); {
		case at >= 0 && tag == "text":
			cells[at] = value.Text(bytes)
		case at >= 0 && tag == "json":
			cells[at] = value.JSON(bytes)
		default:
			return fmt.Errorf("the exact value of column %q is malformed", column)
		}
	}
	return nil
}
