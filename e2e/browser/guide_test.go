//go:build unix

package browser

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/e2e/internal/browsertest"
	"github.com/freshet-db/freshet/e2e/internal/program"
	"github.com/freshet-db/freshet/internal/testkit"
)

func words(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return strings.Join(strings.Fields(string(text)), " ")
}

// The guide's code must be in the application, and its commands build that in a module of its own.
func TestTheGuide(t *testing.T) {
	browser, dir := browsertest.Start(t), t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/chat")))
	root, err := filepath.Abs("../..")
	require.NoError(t, err)
	guide, err := os.ReadFile(root + "/docs/guide.md")
	require.NoError(t, err)
	files, script := map[string]string{"sql": "queries.sql", "go": "main.go", "js": "page/index.html"}, "go mod init chat\n"
	for _, block := range regexp.MustCompile("(?s)```(\\w+)\n(.*?)```").FindAllStringSubmatch(string(guide), -1) {
		if block[1] == "sh" {
			script += strings.ReplaceAll(block[2], "/path/to/freshet", `"$CLONE"`)
		} else {
			require.Contains(t, words(t, filepath.Join(dir, files[block[1]])), strings.Join(strings.Fields(block[2]), " "))
		}
	}
	build := program.Command(t, "sh", "-ec", script)
	build.Dir, build.Env = dir, append(build.Env, "CLONE="+root, "CGO_ENABLED=0")
	output, err := build.CombinedOutput()
	require.NoError(t, err, string(output))

	cmd := program.Command(t, filepath.Join(dir, "chat"))
	cmd.Dir = dir
	chat := program.Start(t, cmd)
	chat.Stdout.Await(t, "is ready")
	address := strings.Fields(chat.Stdout.String())[0]
	one, two := browser.Open(address, 300, 200), browser.Open(address, 300, 200)
	one.Type("input", "hello\r")
	two.Await(texts("li"), `["hello"]`)
	chat.Stderr.Await(t, "[{1 hello}]")
	two.Type("input", "\r")
	two.Await(texts("li, output"), `["hello", "a message needs a body"]`)
	one.Await(texts("li, output"), `["hello", ""]`)
	require.Contains(t, testkit.Get(t, http.DefaultClient, address+"live/Messages?room=sql", "Connection", "close").Rest(), "you are not in that room")
}
