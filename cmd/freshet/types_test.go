package main

import (
	"flag"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/testkit"
)

var rewrite = flag.Bool("rewrite", false, "save the output as what is expected")

func expectFile(t *testing.T, path, got string) {
	if *rewrite {
		require.NoError(t, os.WriteFile(path, []byte(got), 0o600))
	}
	want, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, strings.ReplaceAll(string(want), "\r\n", "\n"), got)
}

// The type check in web/ compiles the two files, and so holds the types against what serve has taken and sent.
func TestTypes(t *testing.T) {
	const queries = "testdata/types/queries.sql"
	schema, err := os.ReadFile("testdata/types/schema.sql")
	require.NoError(t, err)
	database := filepath.Join(t.TempDir(), "app.db")
	testkit.Elsewhere(t, database, string(schema), "SELECT 1")
	before, err := os.ReadFile(database)
	require.NoError(t, err)

	status, types, stderr := finished(t, "", "types", database, queries)
	require.Zero(t, status, stderr)
	assert.Regexp(t, `^freshet: \S+: query "Remove" is left out: it writes\n$`, stderr)
	expectFile(t, "testdata/types/queries.ts", types)
	_, wide, _ := finished(t, "", "types", "--bigint", database, queries)
	assert.Contains(t, wide, "row: { id: number | bigint; title: string }")
	after, err := os.ReadFile(database)
	require.NoError(t, err)
	assert.Equal(t, before, after)

	address := startServer(t, "serve", "--listen", "127.0.0.1:0", "--read-only", database, queries)
	params := map[string][]string{
		"Post":      {"id", "1"},
		"Page":      {"draft", "0", "from_score", "1", "to_score", "2.5", "4", `"F"`, "limit", "5", "offset", "0"},
		"Lists":     {"ids", "[2]", "names", `"Cy"`, "bios", `["Writes"]`, "photo", "null"},
		"NotIn":     {"bios", "[]"},
		"Echo":      {"anything", "1.5", "count", "2"},
		"Search":    {"words", `"word"`},
		"Pragma":    {"table", `"tag"`},
		"odd-names": {"1", "1"},
	}
	served := "import type { Queries } from \"./queries\";\n\n" +
		"export const served: { [N in keyof Queries]: { params: Queries[N][\"params\"]; rows: Queries[N][\"row\"][] } } = {\n"
	for _, match := range regexp.MustCompile(`(?m)^  "?([\w-]+)"?: `).FindAllStringSubmatch(types, -1) {
		name, query, members := match[1], url.Values{}, []string{}
		for given := params[name]; len(given) > 0; given = given[2:] {
			query.Set(given[0], strings.Replace(strings.Trim(given[1], `"`), "null", "NULL", 1))
			members = append(members, fmt.Sprintf("%q:%s", given[0], given[1]))
		}
		event := testkit.Get(t, http.DefaultClient, address+name+"?"+query.Encode()).Next()
		require.Contains(t, event, `"rows":[{`, name)
		rows := event[strings.Index(event, "[") : strings.LastIndex(event, "]")+1]
		served += fmt.Sprintf("  %q: { params: {%s}, rows: %s },\n", name, strings.Join(members, ","), rows)
	}
	expectFile(t, "testdata/types/served.ts", served+"};\n")
}
