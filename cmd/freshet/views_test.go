package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/testkit"
	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/events"
)

// durableFile has the view low with two rows, and a consumer of its stream.
func durableFile(t *testing.T) string {
	return testkit.Saved(t, "shop.db", testkit.ContentOf(t, "../../ivm/persist/testdata/format1.db"))
}

func TestViews(t *testing.T) {
	path := durableFile(t)
	testkit.Write(t, path, `UPDATE _freshet_view SET updated = 0;
		INSERT INTO _freshet_consumer VALUES ('low', 'mail', 0, 3, 0, 'no' || char(27) || 'route' || char(10) || 'more'), ('orders', 'slow', 0, 0, 0, '')`)
	before := testkit.ContentOf(t, path)
	status, stdout, _ := finished(t, "", "views", path)
	require.Zero(t, status)
	assert.Equal(t, `VIEW  ROWS  CHANGED               QUERY
low   2     1970-01-01T00:00:00Z  SELECT name, stock FROM product WHERE stock < ? ORDER BY stock, id

STREAM  SOURCE       HEAD  KEPT
hourly  schedule     0     0
low     view         2     2
orders  application  2     1

CONSUMER  STREAM  OFFSET  LAG  DEAD  STATE
alerts    low     2       0    1     ok
mail      low     0       2    0     attempt 3 failed: no\x1broute
slow      orders  0       2    0     behind retention
`, stdout)

	_, stdout, _ = finished(t, "", "views", "--json", path)
	assert.Contains(t, stdout, `{"stream":"orders","name":"slow","offset":0,"lag":2,"behind":true,`)
	assert.Equal(t, before, testkit.ContentOf(t, path))
}

func TestViewsAndTailNeverCreateOrChangeAFile(t *testing.T) {
	path, missing := testkit.NewDatabase(t), filepath.Join(t.TempDir(), "missing.db")
	before := testkit.ContentOf(t, path)
	_, stdout, _ := finished(t, "", "views", path)
	assert.Equal(t, "No persisted views, streams or consumers.\n", stdout)
	_, stdout, _ = finished(t, "", "views", "--json", path)
	assert.JSONEq(t, `{"views": [], "streams": [], "consumers": []}`, stdout)
	status, _, stderr := finished(t, "", "tail", path, "orders")
	assert.Equal(t, exitFailure, status)
	assert.Contains(t, stderr, `there is no stream "orders"`)
	assert.Equal(t, before, testkit.ContentOf(t, path))

	for _, args := range [][]string{{"views", missing}, {"tail", missing, "orders"}} {
		status, _, _ := finished(t, "", args...)
		assert.Equal(t, exitFailure, status)
		assert.NoFileExists(t, missing)
	}
}

func TestTail(t *testing.T) {
	path := durableFile(t)
	status, _, stderr := finished(t, "", "tail", "--after", "0", path, "orders")
	assert.Equal(t, exitFailure, status)
	assert.Contains(t, stderr, "retention has deleted")

	stdout, _, interrupt := running(t, "tail", "-n", "1", path, "low")
	stdout.Await(t, `"data":{"kind":"entered","new":{"name":"jam","stock":3}}}`)
	assert.Zero(t, interrupt())
	assert.Equal(t, 1, strings.Count(stdout.String(), "\n"))

	stdout, _, interrupt = running(t, "tail", path, "orders")
	stdout.Await(t, `{"seq":2,`)
	db, err := ivm.Open(t.Context(), path)
	require.NoError(t, err)
	defer db.Close()
	require.NoError(t, db.Update(t.Context(), func(ctx context.Context, tx *sql.Tx) error {
		_, err := events.Append(ctx, tx, "orders", json.RawMessage("{\n\"note\": \"<\u009b\"}"))
		return err
	}))
	stdout.Await(t, `"data":{"note":"<\u009b"}}`+"\n")
	assert.Zero(t, interrupt())
}
