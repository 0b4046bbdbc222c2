package live_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/browsertest"
	"github.com/freshet-db/freshet/ivm/live"
)

// The client's own rules are tested in web/. Here it meets the real handler in a real browser.
func TestTheClientInChromium(t *testing.T) {
	browser := browsertest.Start(t)
	const nested = `SELECT id, title AS "a/b~c", project AS __proto__,
		(SELECT json_group_array(json_object('id', id, 'body', body))
		   FROM (SELECT * FROM comment WHERE issue = issue.id ORDER BY body, id LIMIT 3)) AS comments
		FROM issue WHERE id < 10 ORDER BY project, id LIMIT 5`
	s := newSite(t, tracker+`; CREATE TABLE comment (id INTEGER PRIMARY KEY, issue INTEGER, body TEXT)`,
		live.Queries{"Nested": {SQL: nested}, "Board": trackerQueries["Board"]}, live.Options{})
	s.mux.HandleFunc("/{$}", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `<!doctype html><script type="module">
			import { connect } from "/live/client.js";
			const live = connect("/live/");
			window.statuses = new Set();
			(window.nested = live.view("Nested")).subscribe(({ status }) => statuses.add(status));
			window.boards = Array.from({ length: 20 }, (_, project) => live.view("Board", { project }));
			for (const board of boards) board.subscribe(() => {});
		</script>`)
	})
	tab := browser.Open(s.url(), 400, 300)
	tab.Await(`boards.filter((board) => board.getSnapshot().status === "live").length`, `20`) // a browser has six connections

	random := rand.New(rand.NewPCG(3, 4))
	for range 25 {
		for range 1 + random.IntN(4) {
			s.exec(fmt.Sprintf([]string{
				`REPLACE INTO issue VALUES (%[1]d, %[2]d, '<b>"' || char(10, 8232) || %[3]d)`,
				`UPDATE issue SET project = %[2]d WHERE id = %[1]d`,
				`DELETE FROM issue WHERE id = %[1]d AND %[2]d < %[3]d`,
				`REPLACE INTO comment VALUES (%[1]d, %[2]d %% 3, %[3]d)`,
			}[random.IntN(4)], random.IntN(8), random.IntN(8), random.IntN(8)))
		}
		var want string
		require.NoError(t, s.db.SQL().QueryRow(`SELECT json_group_array(json_object(
			'id', id, 'a/b~c', "a/b~c", '__proto__', __proto__, 'comments', json(comments))) FROM (`+nested+`)`).Scan(&want))
		tab.Await(`nested.getSnapshot().rows`, want)
	}
	tab.Await(`[...statuses]`, `["loading", "live"]`) // no patch failed and was made good by reconnecting

	s.exec(`INSERT INTO issue VALUES (9223372036854775807, 19, 9e999)`)
	tab.Await(`boards[19].getSnapshot().rows.map((row) => [row.id === 9223372036854775807n, row.title === Infinity])`, `[[true, true]]`)
}
