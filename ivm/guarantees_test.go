package ivm_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEachGuaranteeNamesATestThatExists(t *testing.T) {
	var source strings.Builder
	for _, pattern := range []string{"../*/*_test.go", "../*/*/*_test.go", "../*/*/*/*/*_test.go"} {
		files, err := filepath.Glob(pattern)
		require.NoError(t, err)
		for _, file := range files {
			text, err := os.ReadFile(file)
			require.NoError(t, err)
			source.Write(text)
		}
	}
	doc, err := os.ReadFile("../docs/guarantees.md")
	require.NoError(t, err)
	named := regexp.MustCompile("`((?:Test|Benchmark)\\w+)`")
	for _, row := range regexp.MustCompile(`(?m)^\| .*\..*$`).FindAllString(string(doc), -1) {
		assert.Regexp(t, named, row)
		for _, name := range named.FindAllStringSubmatch(row, -1) {
			assert.True(t, strings.Contains(source.String(), "func "+name[1]+"("), "there is no %s", name[1])
		}
	}
}
