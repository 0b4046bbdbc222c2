package replica_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/internal/stream/replay"
	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/replica"
)

func TestAFollowersRecordingReplays(t *testing.T) {
	onBothStores(t, func(t *testing.T, path string) {
		r := newRig(t, `CREATE TABLE a (id INTEGER PRIMARY KEY, v TEXT UNIQUE, twice AS (v || v), size AS (length(v)) STORED);
			CREATE TABLE b (k TEXT PRIMARY KEY, n); CREATE TABLE c (k TEXT COLLATE NOCASE PRIMARY KEY, n) WITHOUT ROWID;
			CREATE TABLE gone (n); CREATE VIEW few AS SELECT * FROM a WHERE id < 4;
			INSERT INTO a SELECT i, 'v' || i FROM `+numbers(250)+`; INSERT INTO b VALUES ('x', 1), (NULL, 2); INSERT INTO c VALUES ('y', 1)`)
		p := r.publish(replica.PublishOptions{})
		var recording strings.Builder
		f, err := replica.Follow(r.ctx, r.nc, replica.FollowOptions{Path: path, Options: append([]ivm.Option{ivm.Record(&recording)}, quiet...)})
		require.NoError(t, err)
		t.Cleanup(func() { _ = f.Close() })
		queries := []string{`SELECT * FROM few ORDER BY id`, `SELECT count(*) FROM a`, `SELECT * FROM b ORDER BY n`, `SELECT * FROM c ORDER BY k`}
		var views []*ivm.View[ivm.Row]
		for _, query := range queries {
			view, err := ivm.Watch[ivm.Row](r.ctx, f.DB(), query)
			require.NoError(t, err)
			views = append(views, view)
		}
		r.exec(`INSERT INTO b VALUES ('z', 3); DELETE FROM a WHERE id = 3`)
		r.agree(f, queries...)

		// A lost copy brings a snapshot of the same tables, and a migration one of others.
		require.NoError(t, p.Close())
		r.exec(`UPDATE a SET v = 'spare' WHERE id = 1; UPDATE a SET v = 'v1' WHERE id = 2; UPDATE a SET v = 'v2' WHERE id = 1;
			DELETE FROM a WHERE id > 200; UPDATE c SET k = 'Y'; INSERT INTO b VALUES (NULL, 4)`)
		require.NoError(t, os.Remove(r.savedCopy()))
		r.publish(replica.PublishOptions{})
		r.agree(f, queries...)
		require.Equal(t, int64(2), f.Status().Snapshots)
		r.exec(`BEGIN; ALTER TABLE b ADD COLUMN extra DEFAULT 7; DROP TABLE gone; CREATE INDEX by_n ON c (n); COMMIT`)
		r.agree(f, queries...)
		r.exec(`INSERT INTO b VALUES ('w', 5, 8); INSERT INTO c VALUES ('z', 2)`)
		r.agree(f, queries...)

		var want []string
		for _, view := range views {
			for update, err := range view.Updates(r.ctx) {
				require.NoError(t, err)
				want = append(want, string(update.JSON()))
				break
			}
		}
		require.NoError(t, f.Close())
		var out strings.Builder
		verifier := new(replay.Verifier)
		require.NoError(t, replay.Play(r.ctx, engine.Of(r.open(":memory:")), strings.NewReader(recording.String()), &out, replay.Options{Verifier: verifier}))
		require.Positive(t, verifier.Checked)
		printed := strings.Split(strings.TrimSpace(out.String()), "\n")
		for i, line := range printed[len(printed)-len(want):] {
			require.Contains(t, line, `"rows":`+want[i])
		}
	})
}
