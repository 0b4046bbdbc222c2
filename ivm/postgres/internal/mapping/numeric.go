package mapping

import (
	"bytes"
	"errors"
	"strconv"

	"github.com/freshet-db/freshet/internal/value"
)

// ErrInexact is the error of a numeric that neither an integer nor a real can stand for.
var ErrInexact = errors.New("a numeric has more digits than SQLite's numbers hold")

func (n Numerics) decode(text []byte) (value.Value, error) {
	if whole := trimZeros(text); bytes.IndexByte(whole, '.') < 0 {
		if v, err := decodeInteger(whole); err == nil {
			return v, nil
		}
	}
	return n.decodeReal(text)
}

// decodeReal takes a real to stand for the shortest decimal that reads back as it. No two decimals then share a
// real, so equality and order are kept.
func (n Numerics) decodeReal(text []byte) (value.Value, error) {
	if last := text[len(text)-1]; last > '9' { // NaN or an infinity
		return decodeReal(text)
	}
	text = trimZeros(text)
	f, err := strconv.ParseFloat(string(text), 64)
	const safeDigits = 15
	if err != nil || n == Exact && len(text) > safeDigits && strconv.FormatFloat(f, 'f', -1, 64) != string(text) {
		return value.Null, ErrInexact
	}
	return value.Real(f), nil
}

// trimZeros spells equal numerics alike.
func trimZeros(text []byte) []byte {
	if bytes.IndexByte(text, '.') < 0 {
		return text
	}
	return bytes.TrimSuffix(bytes.TrimRight(text, "0"), []byte("."))
}
