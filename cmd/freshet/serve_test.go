package main

import (
	"bufio"
	"bytes"
	"context"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/testkit"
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

func TestServe(t *testing.T) {
	database, file, db := testkit.ServedFiles(t, "\ufeff"+strings.ReplaceAll(testkit.ServedQueries, "\n", "\r\n"))
	url := startServer(t, "serve", "--listen", "127.0.0.1:0", database, file)
	get := func(target string, headers ...string) *testkit.EventStream {
		return testkit.Get(t, http.DefaultClient, url+target, headers...)
	}
	for target, want := range map[string]string{
		"Board?project=7&code=007":       `{"rows":[{"id":1}]}`,
		"Board?project=7&code=7":         `{"rows":[{"id":2}]}`,
		"Board?project=7%20OR%201":       `{"rows":[]}`,
		"Page?1=1&2=1":                   `{"rows":[{"id":2}]}`,
		"Page?id=1&limit=1":              `{"rows":[{"id":2}]}`,
		"Busy?least=2":                   `{"rows":[{"project":7}]}`,
		"?view=Busy%3Fleast%3D3&view=No": `{"0":{"rows":[]},"1":{"error":"no query is named \"No\"; the queries are [\"Board\" \"Page\" \"Busy\"]","status":404}}`,
	} {
		assert.Equal(t, want, get(target).Next(), target)
	}
	for target, want := range map[string]string{
		"Board":                     `\"project\" is missing; the query takes [\"project\" \"code\"]`,
		"Board?project=7&cod=1":     `\"cod\" is unknown`,
		"Board?project=7&project=8": `\"project\" is repeated`,
		"Page?1=0&2=ten":            `"status":400`,
		"Remove?1=1":                `query \"Remove\" is left out: it writes`,
		"Bord":                      `the queries are [\"Board\"`,
		"Page?1=1&id=1&limit=1":     `\"id\" is also given by its position`,
		"Page?1=1":                  `\"limit\" is missing; the query takes [\"id\" \"limit\"]`,
		"":                          "<title>Freshet</title>",
		"?project=7":                `"status":400`,
		"metrics":                   "no query is named",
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

func TestServeLeavesOutWhatItCannotFollow(t *testing.T) {
	database, file, _ := testkit.ServedFiles(t, `PRAGMA foreign_keys = ON;
-- name: Pick :one
SELECT id FROM issue ORDER BY random() LIMIT 1;
-- name: Match :many
SELECT id FROM issue WHERE code REGEXP ?;
-- name: Create :exec
CREATE TABLE other (id);
-- name: a.b
SELECT 1;
-- name: Find :many
SELECT id FROM issue WHERE id = ?;`)
	url := startServer(t, "serve", "--listen", "127.0.0.1:0", database, file)
	assert.Equal(t, `{"rows":[{"id":1}]}`, testkit.Get(t, http.DefaultClient, url+"Find?id=1").Next())
	for name, reason := range map[string]string{"Pick": "random", "Match": "REGEXP", "Create": "returns no rows", "a.b": "only letters"} {
		response := testkit.Get(t, http.DefaultClient, url+name)
		assert.Equal(t, http.StatusNotFound, response.StatusCode)
		assert.Regexp(t, "(?i)is left out: .*"+reason, response.Rest())
	}
}

func TestServeSpeaksHTTP2OverTLS(t *testing.T) {
	lender := httptest.NewUnstartedServer(nil) // of a certificate, and of a client that trusts it
	lender.EnableHTTP2 = true
	lender.StartTLS()
	defer lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	both := filepath.Join(t.TempDir(), "both.pem")
	require.NoError(t, os.WriteFile(both, append(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...), 0o600))

	database, file, db := testkit.ServedFiles(t, testkit.ServedQueries)
	url := startServer(t, "serve", "--listen", "127.0.0.1:0", "--tls-cert", both, "--tls-key", both, database, file)
	board := testkit.Get(t, lender.Client(), url+"Board?project=8")
	assert.Equal(t, "HTTP/2.0", board.Proto)
	assert.Equal(t, `{"rows":[{"id":3}]}`, board.Next())
	_, err = db.SQL().Exec(`DELETE FROM issue`)
	require.NoError(t, err)
	assert.Equal(t, `{"patch":[{"op":"remove","path":"/0"}]}`, board.Next())

	var stderr bytes.Buffer
	assert.Equal(t, exitFailure, run(t.Context(), []string{"serve", "--tls-cert", both, "--tls-key", file, database, file}, nil, io.Discard, &stderr))
	assert.Contains(t, stderr.String(), "--tls-key: tls: failed to find any PEM data in key input")
}

func TestServeTakesLists(t *testing.T) {
	database, file, _ := testkit.ServedFiles(t, `-- name: Some :many
SELECT id FROM issue WHERE id IN (sqlc.slice('ids')) ORDER BY id;
-- name: Each :many
SELECT value AS id FROM json_each(:ids);
-- name: One :many
SELECT id FROM issue WHERE id = :id`)
	url := startServer(t, "serve", "--listen", "127.0.0.1:0", database, file)
	get := func(target string) *testkit.EventStream { return testkit.Get(t, http.DefaultClient, url+target) }
	const both = `{"rows":[{"id":1},{"id":3}]}`
	for target, want := range map[string]string{
		"Some?ids=1&ids=3": both, "Some?ids=[1,3]": both, "Each?ids=1&ids=3": both, "Each?ids=[1,3]": both,
		"Each?ids=a": `{"rows":[{"id":"a"}]}`, "Some?ids=3": `{"rows":[{"id":3}]}`, "Some?ids=[]": `{"rows":[]}`,
		// As the browser client sends [1, "3", null] and [].
		"?view=Some%3Fids%3D1%26ids%3D3%26ids%3D&types.0=ids%3Dlist%26ids%3D%26ids%3Dtext%26ids%3Dnull": `{"0":` + both + `}`,
		"?view=Some%3F&types.0=ids%3Dlist": `{"0":{"rows":[]}}`,
	} {
		assert.Equal(t, want, get(target).Next(), target)
	}
	assert.Contains(t, get("?view=One%3Fid%3D1&types.0=id%3Dlist%26id%3D").Next(), `\"id\" is a list`)
}

func TestServeWithATokenAndTheInspector(t *testing.T) {
	database, file, _ := testkit.ServedFiles(t, testkit.ServedQueries)
	t.Setenv("FRESHET_TOKEN", "secret")
	url := startServer(t, "serve", "--listen", "127.0.0.1:0", "--inspect", "--metrics", "--read-only", "--allow-origin", "http://localhost:5173/", database, file)
	for target, without := range map[string]int{"Busy?least=2": 401, "": 401, "queries.json": 401, "metrics": 401, "inspect": 401, "inspect/stats.json": 401, "client.js": 200} {
		assert.Equal(t, without, testkit.Get(t, http.DefaultClient, url+target).StatusCode, target)
		with := testkit.Get(t, http.DefaultClient, url+target, "Authorization", "Bearer secret", "Origin", "http://localhost:5173")
		assert.Equal(t, http.StatusOK, with.StatusCode, target)
	}
	assert.Contains(t, testkit.Get(t, http.DefaultClient, url+"metrics", "Authorization", "Bearer secret").Rest(), "\nfreshet_views 1\n")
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
		"-- name: Typo\nSELECT titel FROM issue": `has no SELECT to serve\n.*queries.sql:1: query "Typo" is left out: .*no such column: titel`,
		"-- name: Remove\nDELETE FROM issue":     `has no SELECT to serve\n.*it writes`,
		"\n-- name: Two words\nSELECT 2":         `queries.sql: line 2: `,
	} {
		database, file, _ := testkit.ServedFiles(t, queries)
		var stdout, stderr bytes.Buffer
		assert.Equal(t, exitFailure, run(context.Background(), []string{"serve", "--listen", "127.0.0.1:0", database, file}, nil, &stdout, &stderr))
		assert.Regexp(t, want, stderr.String())
		assert.Empty(t, stdout.String())
	}
}
