package main

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/browsertest"
	"github.com/freshet-db/freshet/internal/testkit"
	"github.com/freshet-db/freshet/ivm"
)

// startServer runs a command until the test ends, and returns the URL that it prints.
func startServer(t *testing.T, args ...string) string {
	output, stdout := io.Pipe()
	var stderr bytes.Buffer
	status := make(chan int, 1)
	go func() {
		defer stdout.Close()
		status <- run(t.Context(), args, nil, stdout, &stderr)
	}()
	t.Cleanup(func() { assert.Zero(t, <-status, &stderr) })
	line, err := bufio.NewReader(output).ReadString('\n')
	require.NoError(t, err)
	return strings.TrimSpace(strings.TrimPrefix(line, "Serving on "))
}

// servedFiles returns the paths of a database and a query file, and the database as another program has it.
func servedFiles(t *testing.T, queries string) (database, file string, db *ivm.DB) {
	t.Setenv("FRESHET_TOKEN", "")
	database, file = filepath.Join(t.TempDir(), "app.db"), filepath.Join(t.TempDir(), "queries.sql")
	db, err := ivm.Open(t.Context(), database)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	require.NoError(t, db.Define(t.Context(), `CREATE TABLE issue (id INTEGER PRIMARY KEY, project INTEGER, code TEXT);
		INSERT INTO issue VALUES (1, 7, '007'), (2, 7, '7'), (3, 8, NULL)`))
	require.NoError(t, os.WriteFile(file, []byte(queries), 0o600))
	return database, file, db
}

const servedQueries = `-- The tracker's queries.
-- name: Board :many
SELECT id FROM issue -- newest last
WHERE project = sqlc.arg(project) AND (sqlc.narg(code) IS NULL OR code = @code) ORDER BY id;

-- name: Page :many
SELECT id FROM issue WHERE id > ? ORDER BY id LIMIT ?;
-- name: Busy
SELECT project FROM issue GROUP BY project HAVING count(*) >= :least
-- name: Remove :exec
DELETE FROM issue WHERE id = ?;
`

func TestServe(t *testing.T) {
	database, file, db := servedFiles(t, "\ufeff"+strings.ReplaceAll(servedQueries, "\n", "\r\n"))
	url := startServer(t, "serve", "--listen", "127.0.0.1:0", database, file)
	get := func(target string, headers ...string) *testkit.EventStream {
		return testkit.Get(t, http.DefaultClient, url+target, headers...)
	}
	for target, want := range map[string]string{
		"Board?project=7&code=007":       `{"rows":[{"id":1}]}`,
		"Board?project=7&code=7":         `{"rows":[{"id":2}]}`,
		"Board?project=7%20OR%201":       `{"rows":[]}`,
		"Page?1=1&2=1":                   `{"rows":[{"id":2}]}`,
		"Busy?least=2":                   `{"rows":[{"project":7}]}`,
		"?view=Busy%3Fleast%3D3&view=No": `{"0":{"rows":[]},"1":{"error":"no query is named \"No\"","status":404}}`,
	} {
		assert.Equal(t, want, get(target).Next(), target)
	}
	for target, want := range map[string]string{
		"Board":                     `\"project\" is missing; the query takes [\"project\" \"code\"]`,
		"Board?project=7&cod=1":     `\"cod\" is unknown`,
		"Board?project=7&project=8": `\"project\" is repeated`,
		"Page?1=0&2=ten":            `"status":400`,
		"Remove?1=1":                "no query is named",
		"inspect/":                  "not found",
	} {
		assert.Contains(t, get(target).Rest(), want, target)
	}
	assert.Equal(t, http.StatusForbidden, get("Busy?least=2", "Host", "other.example").StatusCode)
	assert.Equal(t, http.StatusForbidden, get("Busy?least=2", "Origin", "http://other.example").StatusCode)

	board := get("Board?project=8")
	assert.Equal(t, `{"rows":[{"id":3}]}`, board.Next())
	_, err := db.SQL().Exec(`INSERT INTO issue VALUES (4, 8, NULL)`)
	require.NoError(t, err)
	assert.Equal(t, `{"patch":[{"op":"add","path":"/1","value":{"id":4}}]}`, board.Next())
}

func TestAJavaScriptValueKeepsItsTypeOrIsRefused(t *testing.T) {
	browser := browsertest.Start(t)
	database, file, _ := servedFiles(t, "-- name: Echo\nSELECT typeof(:v) AS type, :v AS v")
	url := startServer(t, "serve", "--listen", "127.0.0.1:0", database, file)
	tab := browser.Open(url+"client.js", 400, 300) // any page of the server's origin
	tab.Await(`void import("/client.js").then(({ connect }) => (window.live = connect("/")))`, `null`)
	// All stay subscribed, so values that are spelled alike meet on one connection.
	tab.Await(`void (window.echo = (v) => {
		const view = live.view("Echo", { v });
		view.subscribe(() => {});
		return view.getSnapshot();
	})`, `null`)
	for typ, values := range map[string][]string{
		"text":    {`"1.10"`, `"NULL"`, `"3e41"`, `"'tis'"`, `"7"`, `"x'00'"`, `""`, `"''"`, `" a+b&c=%41#?;\n"`, `"\ufeff水😀\0\u2028"`},
		"integer": {`7`, `-9007199254740991`, `9223372036854775807n`, `-9223372036854775808n`},
		"real":    {`1.1`, `3e41`, `1e20`, `5e-324`, `2 ** 60`, `Infinity`, `-Infinity`},
		"null":    {`null`},
	} {
		tab.Await(`[`+strings.Join(values, ",")+`].map((v) => [v, echo(v).rows[0]])
			.filter(([v, row]) => row?.type !== "`+typ+`" || row.v !== v).map(([v]) => String(v))`, `[]`)
	}
	tab.Await(`[true, false, 7n, Uint8Array.of(0, 255), new Uint8Array(), { $blob: "0a" }].map((v) => echo(v).rows[0])`, `[
		{"type": "integer", "v": 1}, {"type": "integer", "v": 0}, {"type": "integer", "v": 7},
		{"type": "blob", "v": {"$blob": "00ff"}}, {"type": "blob", "v": {"$blob": ""}}, {"type": "blob", "v": {"$blob": "0a"}}]`)
	for value, fault := range map[string]string{
		`undefined`:          `missing`,
		`NaN`:                `not a number`,
		`2n ** 63n`:          `not an integer of 64 bits`,
		`"\ud83d"`:           `a string with a lone surrogate`,
		`{ $blob: "0" }`:     `not a blob`,
		`new Date(0)`:        `of type "Date"`,
		`[7]`:                `of type "Array"`,
		`new ArrayBuffer(1)`: `of type "ArrayBuffer"`,
	} {
		tab.Await(`[echo(`+value+`).error].map(({ status, message }) => [status, message.startsWith('parameter "v" is `+fault+`')])`, `[[400, true]]`)
	}

	tab.Await(`void (new EventSource("/Echo?v=1.10").onmessage = ({ data }) => (window.plain = JSON.parse(data)))`, `null`)
	tab.Await(`plain.rows`, `[{"type": "real", "v": 1.1}]`)
}

func TestServeWithATokenAndTheInspector(t *testing.T) {
	database, file, _ := servedFiles(t, servedQueries)
	t.Setenv("FRESHET_TOKEN", "secret")
	url := startServer(t, "serve", "--listen", "127.0.0.1:0", "--inspect", "--read-only", "--allow-origin", "http://localhost:5173/", database, file)
	for target, without := range map[string]int{"Busy?least=2": 401, "inspect": 401, "inspect/stats.json": 401, "client.js": 200} {
		assert.Equal(t, without, testkit.Get(t, http.DefaultClient, url+target).StatusCode, target)
		with := testkit.Get(t, http.DefaultClient, url+target, "Authorization", "Bearer secret", "Origin", "http://localhost:5173")
		assert.Equal(t, http.StatusOK, with.StatusCode, target)
	}
}

func TestServeNeedsATokenBeyondLoopback(t *testing.T) {
	t.Setenv("FRESHET_TOKEN", "")
	assert.Equal(t, "127.0.0.1:8080", newServeCommand().Flag("listen").DefValue)
	for _, listen := range []string{":8080", "0.0.0.0:8080", "[::]:8080", "192.0.2.1:8080", ""} { // check opens no socket
		s := server{listen: listen}
		assert.ErrorContains(t, s.check(), "FRESHET_TOKEN", listen)
		s.rules.Token = "secret"
		assert.NoError(t, s.check(), listen)
	}
}

func TestServeFailsAtStartUp(t *testing.T) {
	for queries, want := range map[string]string{
		"-- name: Fine\nSELECT 1;\n-- name: Typo\nSELECT titel FROM issue": `query "Typo": .*no such column: titel`,
		"-- name: Two\nSELECT 1; SELECT 2":                                 `query "Two": not one SELECT`,
		"-- name: Remove\nDELETE FROM issue":                               `has no SELECT to serve`,
		"SELECT 1;\n-- name: Late\nSELECT 2":                               `queries.sql: line 1: `,
	} {
		database, file, _ := servedFiles(t, queries)
		var stdout, stderr bytes.Buffer
		assert.Equal(t, exitFailure, run(context.Background(), []string{"serve", "--listen", "127.0.0.1:0", database, file}, nil, &stdout, &stderr))
		assert.Regexp(t, want, stderr.String())
		assert.Empty(t, stdout.String())
	}
}

func TestDemoInChromium(t *testing.T) {
	browser, texts := browsertest.Start(t), browsertest.Texts
	url := startServer(t, "demo", "--web")
	tab := browser.Open(url, 1440, 750)
	tab.Await(`(window.first = document.querySelector("#board").textContent).includes("user-")`, `true`)
	tab.Await(`document.querySelector("#board").textContent !== first`, `true`)
	tab.Await(`frames[0].document.querySelectorAll(".box.busy").length > 3`, `true`)
	tab.Screenshot("demo.png")

	inspector := browser.Open(url+"inspect/", 1000, 750)
	inspector.Await(texts(".badge"), `["incremental", "incremental"]`)
	inspector.Await(texts(".box.busy")+`.length > 3`, `true`)
	inspector.Screenshot("inspector.png")
}
