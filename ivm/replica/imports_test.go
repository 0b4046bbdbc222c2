package replica_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlyThisPackageLinksNATS(t *testing.T) {
	t.Parallel()
	const module = "github.com/freshet-db/freshet/"
	out, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{.Deps}}`, module+"ivm/...").Output()
	require.NoError(t, err)
	linking := 0
	for line := range strings.Lines(string(out)) {
		if strings.Contains(line, "github.com/nats-io/") {
			require.True(t, strings.HasPrefix(line, module+"ivm/replica"), strings.Fields(line)[0])
			require.NotContains(t, line, "nats-server")
			linking++
		}
	}
	require.Positive(t, linking)
}
