package value

import (
	"encoding/binary"
	"encoding/hex"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// These collations give text the order of a type that SQLite lacks. A name says all there is to know of one, so
// any Freshet can open a copy of a table that uses it. Files hold the names, so their orders must never change.
const (
	DecimalCollation  = "FRESHET_DECIMAL"  // numbers of any length
	ArrayCollation    = "FRESHET_ARRAY"    // JSON arrays, element by element, with null last
	CaselessCollation = "FRESHET_CASELESS" // as in lower case, in any script
	enumCollation     = "FRESHET_ENUM"
)

// EnumCollation names the collation that has labels in their order, and other text after them.
func EnumCollation(labels []string) string {
	name := []string{enumCollation}
	for _, label := range labels {
		name = append(name, strings.ToUpper(hex.EncodeToString([]byte(label)))) // names ignore case
	}
	return strings.Join(name, "_")
}

// ForEquality returns the simplest collation that has c's equality. For an enum's that is BINARY, under which a view
// can seek in an index.
func (c *Collation) ForEquality() *Collation {
	if c != nil && strings.HasPrefix(c.Name, enumCollation) {
		return nil
	}
	return c
}

// DescribedCollation returns the collation that a name in upper case describes, or nil.
func DescribedCollation(name string) *Collation {
	switch name {
	case DecimalCollation:
		return &Collation{name, func(s string) string { return string(appendDecimalKey(nil, s)) }}
	case ArrayCollation:
		return &Collation{name, arrayKey}
	case CaselessCollation:
		return &Collation{name, strings.ToLower}
	}
	labels, isEnum := strings.CutPrefix(name, enumCollation)
	if !isEnum {
		return nil
	}
	ranks := map[string]string{}
	for rank, spelt := range strings.Split(labels, "_")[1:] {
		label, err := hex.DecodeString(spelt)
		if err != nil {
			return nil
		}
		ranks[string(label)] = string(binary.BigEndian.AppendUint32(nil, uint32(rank)))
	}
	return &Collation{name, func(s string) string {
		if rank, ok := ranks[s]; ok {
			return rank
		}
		return "\xff" + s
	}}
}

// The bytes that begin the parts of a key, in their order.
const (
	keyEnd byte = iota
	keyLeast
	keyNegative
	keyZero
	keyPositive
	keyGreatest
	keyNaN
	keyText
	keyArray
	keyNull
)

var decimalSyntax = regexp.MustCompile(`^([-+]?)(\d*)\.?(\d*)(?:[eE]([-+]?\d{1,8}))?$`)

// appendDecimalKey puts text that is no number after all numbers.
func appendDecimalKey(key []byte, s string) []byte {
	switch s {
	case "-Infinity":
		return append(key, keyLeast)
	case "Infinity":
		return append(key, keyGreatest)
	case "NaN":
		return append(key, keyNaN)
	}
	parts := decimalSyntax.FindStringSubmatch(s)
	if parts == nil || parts[2]+parts[3] == "" {
		return appendTextKey(key, s)
	}
	digits := strings.TrimLeft(parts[2]+parts[3], "0")
	if digits == "" {
		return append(key, keyZero)
	}
	exponent, _ := strconv.Atoi(parts[4]) // 0 if there is none
	start := len(key)
	key = binary.BigEndian.AppendUint32(append(key, keyPositive), uint32(int64(exponent+len(digits)-len(parts[3]))+1<<31))
	key = append(append(key, strings.TrimRight(digits, "0")...), keyEnd)
	if parts[1] == "-" {
		for i := start; i < len(key); i++ {
			key[i] = ^key[i]
		}
		key[start] = keyNegative
	}
	return key
}

func appendTextKey(key []byte, s string) []byte {
	return append(append(append(key, keyText), s...), keyEnd)
}

func arrayKey(s string) string {
	var key []byte
	in := jsontext.NewDecoder(strings.NewReader(s), jsontext.AllowDuplicateNames(true))
	for {
		token, err := in.ReadToken()
		if err != nil {
			return string(appendTextKey(nil, s))
		}
		switch token.Kind() {
		case '[', '{':
			key = append(key, keyArray)
		case ']', '}':
			key = append(key, keyEnd)
		case 'n':
			key = append(key, keyNull)
		case '0':
			key = appendDecimalKey(key, token.String())
		default:
			key = appendTextKey(key, token.String())
		}
		if in.StackDepth() == 0 {
			return string(key)
		}
	}
}
