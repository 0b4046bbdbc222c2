package docs

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const module = "github.com/freshet-db/freshet/"

func dependencies(t *testing.T, pattern string) []string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", module+pattern).Output()
	require.NoError(t, err)
	return strings.Fields(string(out))
}

// layers has every package of the library, lowest first. Each may import only from the lines above its own.
var layers = []string{
	"ivm/internal/chat ivm/internal/chat/variant internal/seq internal/web internal/work",
	"internal/value",
	"internal/key internal/sqlite",
	"internal/expr internal/schema internal/result storage/sqlitedb/internal/vfs",
	"internal/mutation storage",
	"internal/scan storage/table",
	"internal/intercept",
	"storage/sqlitedb",
	"internal/durable internal/stream storage/capture storage/fulltext storage/memtable storage/publication",
	"storage/mirror storage/upgrade",
	"storage/filetable storage/records",
	"graph",
	"operators pipeline/plan",
	"pipeline/physical",
	"pipeline",
	"internal/engine",
	"internal/stream/replay ivm",
	"internal/testkit ivm/internal/jobs ivm/internal/replication ivm/replica/internal/record",
	"ivm/postgres/internal/mapping ivm/postgres/internal/sorter ivm/replica/internal/primary",
	"ivm/postgres/internal/catalog ivm/replica/internal/broker",
	"ivm/postgres/internal/rows ivm/postgres/internal/server ivm/postgres/internal/wal",
	"ivm/events ivm/inspect ivm/live ivm/metrics ivm/persist ivm/postgres ivm/replica",
}

func TestImportsPointDown(t *testing.T) {
	heights := map[string]int{}
	for i, layer := range layers {
		for _, name := range strings.Fields(layer) {
			heights[module+name] = i + 1
		}
	}
	out, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"...").Output()
	require.NoError(t, err)
	for line := range strings.Lines(string(out)) {
		names := strings.Fields(line)
		top, _, _ := strings.Cut(strings.TrimPrefix(names[0], module), "/")
		if slices.Contains([]string{"bench", "cmd", "docs", "examples"}, top) { // programs, which nothing imports
			continue
		}
		require.Contains(t, heights, names[0])
		for _, imported := range names[1:] {
			if strings.HasPrefix(imported, module) {
				require.Contains(t, heights, imported)
				require.Less(t, heights[imported], heights[names[0]], "%s imports %s", names[0], imported)
			}
		}
	}
}

func TestTheFrontDoorLinksNoOptionalPart(t *testing.T) {
	optional := []string{"net/http", "cobra", "pflag", "x/term", "uniseg", "nats", "prometheus", "jackc", "cron", "google/btree", module + "ivm/", "records"}
	for _, dependency := range dependencies(t, "ivm") {
		require.False(t, slices.ContainsFunc(optional, func(part string) bool { return strings.Contains(dependency, part) }), dependency)
	}
}
