package schema

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Streams hold a digest of a copy's text, and recordings hold the other, so neither may drift.
func TestDefinitionsKeepTheirText(t *testing.T) {
	script, err := os.ReadFile("testdata/definitions")
	require.NoError(t, err)
	for block := range strings.SplitSeq(strings.TrimSpace(string(script)), "\n\n") {
		sql, want, _ := strings.Cut(block, "\n----\n")
		table := load(t, sql, "t")
		var lines []string
		for _, statement := range table.Copy().Statements {
			lines = append(lines, "copy: "+statement)
		}
		lines = append(lines, "recorded: "+table.Recorded(true))
		if table.Strict {
			lines = append(lines, "not strict: "+table.Recorded(false))
		}
		for _, statement := range slices.Sorted(maps.Values(table.RecordedIndexes())) {
			lines = append(lines, "recorded: "+statement)
		}
		require.ElementsMatch(t, strings.Split(want, "\n"), lines, sql)
	}
}
