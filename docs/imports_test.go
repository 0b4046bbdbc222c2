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

func TestImportsPointDown(t *testing.T) {
	layers := []string{"ivm", "pipeline/...", "operators", "graph", "storage/..."}
	for i, layer := range layers {
		for _, dependency := range dependencies(t, layer) {
			for _, above := range layers[:i] {
				require.False(t, strings.HasPrefix(dependency, module+strings.TrimSuffix(above, "/...")), "%s imports %s", layer, dependency)
			}
		}
	}
}

func TestTheFrontDoorLinksNoOptionalPart(t *testing.T) {
	optional := []string{"net/http", "cobra", "pflag", "x/term", "uniseg", "nats", "cron", "google/btree", module + "ivm/", "records"}
	for _, dependency := range dependencies(t, "ivm") {
		require.False(t, slices.ContainsFunc(optional, func(part string) bool { return strings.Contains(dependency, part) }), dependency)
	}
}
