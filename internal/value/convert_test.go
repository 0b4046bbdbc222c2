package value

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// The tests of package expr compare these conversions with SQLite's on random expressions.
func TestTextAsANumber(t *testing.T) {
	for text, want := range map[string]string{
		" 12 ":                               "12",
		"12abc":                              "12",
		"1e2":                                "100.0",
		"1\x002":                             "1.0",
		"9223372036854775808":                "9223372036854775808.0",
		"90071992547409929007199254740993.0": "9.007199254740992e+31",
	} {
		assert.Equal(t, want, Text(text).Number().String(), text)
	}
}
