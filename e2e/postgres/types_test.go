//go:build linux

package postgres_test

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/postgres"
)

// oddSettings change the text of values in every session that begins after them.
const oddSettings = `DO $$ DECLARE setting text; BEGIN
	FOREACH setting IN ARRAY ARRAY['DateStyle = ''SQL, DMY''', 'TimeZone = ''Asia/Kathmandu''', 'extra_float_digits = -3', 'bytea_output = escape',
		'client_encoding = LATIN1', 'IntervalStyle = iso_8601', 'standard_conforming_strings = off', 'default_transaction_isolation = serializable'] LOOP
		EXECUTE format('ALTER DATABASE %I SET %s', current_database(), setting);
	END LOOP; END $$;`

const userTypes = `CREATE TYPE level AS ENUM ('low', 'mid', 'High', 'it''s');
	CREATE DOMAIN positive AS int CHECK (VALUE > 0); CREATE DOMAIN small AS positive; CREATE DOMAIN grade AS level;`

// Half of each table is copied and half is streamed, so the two must also agree with each other.
func TestValuesKeepTheirEqualityAndOrder(t *testing.T) {
	script, tables, inserts := userTypes+"CREATE EXTENSION citext;", []string{}, ""
	for kind, values := range map[string]string{
		"boolean":     "t|f",
		"smallint":    "10|-32768|9|32767",
		"bigint":      "9007199254740993|9007199254740992|-9223372036854775808|9223372036854775807",
		"real":        "0.1|NaN|-Infinity|Infinity|1e-40|0.10000001|-0|0",
		"float8":      "0.1|0.10000000000000002|NaN|-Infinity|Infinity|1e308|5e-324|-0|0",
		"numeric":     "9.75|10|10.000|100.25|-0.5|NaN|Infinity|-Infinity|1e30|9007199254740993|9007199254740992|0.30000000000000004|0.3",
		"dec(20,2)":   "9.75|10|10.001|-0.5|NaN|0|9999999999999.99",
		"uuid":        "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11|a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11|10000000-0000-0000-0000-000000000000|f0000000-0000-0000-0000-000000000000",
		"timestamptz": "2030-01-01 01:00+05|2029-12-31 20:00Z|2029-12-31 20:00:00.5Z|2029-12-31 20:00:00.000001Z|infinity|-infinity|0044-03-15 BC|0100-01-01 BC|0001-01-01Z|20230-01-01|100000-01-01|1880-01-01 Europe/Paris",
		"timestamp":   "2030-01-01|2030-01-01 00:00:00.25|1999-12-31 23:59:59|infinity|0044-03-15 BC|0044-04-15 BC",
		"date":        "2030-01-02|2030-02-01|0999-01-01|-infinity|infinity|0044-03-15 BC|5874897-12-31",
		"time":        "9:00|10:00|10:00:00.5|24:00",
		"bytea":       `\x|\x00|\x0000|\xff|\x5c|abc`,
		"text":        "|a|B|é|日本|10|9|1e3|NULL",
		"char(3)":     "a|a  |ab|b",
		"citext":      "a|A|b|B",
		"level":       "mid|High|low|it's",
		"small":       "10|9",
		"int[]":       "{}|{10}|{9}|{9,1}|{9,NULL}|{-1}|{NULL}",
		"numeric[]":   "{1.0}|{1}|{0.33333333333333333333}|{0.33333333333333333334}",
		"text[]":      `{a}|{a,b}|{ab}|{""}|{"NULL"}|{NULL}|{"a\"b"}|{"a b"}`,
	} {
		table := fmt.Sprint("t", len(tables), "_", strings.Trim(kind, "[](),023"))
		tables = append(tables, table)
		script += fmt.Sprintf("CREATE TABLE %s (id serial PRIMARY KEY, v %s); CREATE INDEX ON %[1]s (v);", table, kind)
		insert := fmt.Sprintf("INSERT INTO %s (v) VALUES ('%s');", table, strings.NewReplacer("'", "''", "|", "'), ('").Replace(values))
		script, inserts = script+insert, inserts+insert
	}
	onBothStores(t, script+oddSettings, tables, func(t *testing.T, f *follower) {
		f.exec(inserts)
		for _, table := range tables {
			query := "SELECT a.id, (SELECT count(*) FROM " + table + " b WHERE b.v = a.v) AS equal FROM " + table + " a ORDER BY v, id"
			f.agrees(query)
		}
		f.copied(1)
	})
}

func TestEnumsInQueries(t *testing.T) {
	script := userTypes + `CREATE TABLE t (id int, level level, PRIMARY KEY (level, id)); CREATE INDEX ON t (level, id DESC);
		INSERT INTO t SELECT i, (enum_range(NULL::level))[i % 4 + 1] FROM generate_series(1, 40) i`
	onBothStores(t, script, justT, func(t *testing.T, f *follower) {
		for _, query := range []string{
			"SELECT id FROM t WHERE level >= 'mid' AND level < 'it''s' ORDER BY id",
			"SELECT id FROM t WHERE level = 'mid' ORDER BY id DESC LIMIT 3",
			"SELECT id FROM t WHERE level IN ('mid', 'low') ORDER BY level DESC, id LIMIT 12",
			"SELECT level, count(*) AS n FROM t GROUP BY level ORDER BY level",
			"SELECT min(level) AS least, max(level) AS most FROM t WHERE id % 4 < 3",
		} {
			f.through(query, "UPDATE t SET id = id + 41, level = 'mid' WHERE id = (SELECT min(id) FROM t)")
		}
		explanation, err := f.DB().Explain(t.Context(), "SELECT id FROM t WHERE level = ? ORDER BY id DESC LIMIT 3", "mid")
		require.NoError(t, err)
		require.Regexp(t, `Source t via .*index.* where level = \?1 by id DESC`, explanation.String())
	})
}

func TestFieldsScanAsWithPgx(t *testing.T) {
	type document struct {
		K []int
		B []byte
	}
	type row struct {
		ID               int32
		Yes, No          bool
		Maybe            pgtype.Bool
		Small            int16
		Big              int64
		Missing          *int64
		Single           float32
		Double, Infinite float64
		Price            float64
		Exact, Whole     pgtype.Numeric
		UUID             uuid.UUID
		Raw              [16]byte
		Typed            pgtype.UUID
		At, Local, Day   time.Time
		Stamp, Never     pgtype.Timestamptz
		Date             pgtype.Date
		Span             pgtype.Interval
		Text, Padded     string
		Doc              document
		Object           map[string]string
		Source, Number   string
		Bytes            []byte
		Ints             []int64
		Grid             [][]int32
		Words            []*string
		Flags            []bool
		Floats           []float64
		Times            []time.Time
		IDs              []uuid.UUID
		Docs             []document
		Level            string
		Positive         int32
		Shifted, Nothing []int32
		Cents            int64
		Octets           []byte
		Blobs            [][]byte
		Loose, None      map[string]any
		Absent, Present  *document
		Texts            []string
	}
	const values = `true AS yes, false AS no, true AS maybe, -7::int2 AS small, 9007199254740993 AS big, NULL::int8 AS missing,
		0.1::real AS single, 0.1::float8 + 0.2 AS double, '-Infinity'::float8 AS infinite, 19.90::numeric(10, 2) AS price, 1234567.89 AS exact, 7::numeric AS whole,
		u AS uuid, u AS raw, u AS typed, at, '2030-02-01 03:04:05.678'::timestamp AS local, '2030-02-01'::date AS day, at AS stamp,
		'infinity'::timestamptz AS never, '2030-02-01'::date AS date, '1 mon 2 days 03:00'::interval AS span,
		E'é日\t\\ \n' AS text, 'a'::char(3) AS padded, '{"k": [1, 2], "B": "AQI=", "unknown": 1}'::jsonb AS doc, '{"a": "b"}'::jsonb AS object, '{ "b":1,  "a":2 }'::json AS source,
		'1.50'::jsonb AS number, '\x00ff5c'::bytea AS bytes, '{1,9007199254740993}'::int8[] AS ints, '{{1,2},{3,4}}'::int[] AS grid,
		ARRAY['a,b', 'NULL', NULL, '', E'"\\{ }\n'] AS words, '{t,f}'::bool[] AS flags, '{1.5,1e+30,Infinity}'::float8[] AS floats, ARRAY[at] AS times,
		ARRAY[u] AS ids, ARRAY['{"K": [3], "unknown": 1}'::jsonb] AS docs, 'High'::grade AS level, 3::small AS positive, '[5:6]={1,2}'::int[] AS shifted, '{}'::int[] AS nothing,
		7::numeric(10, 2) AS cents, u AS octets, ARRAY['\x00ff'::bytea, '', NULL] AS blobs, '{"a": [1]}'::jsonb AS loose,
		NULL::jsonb AS none, 'null'::jsonb AS absent, '{"other": 1}'::json AS present, ARRAY['[1]'::jsonb] AS texts
		FROM CAST('a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11' AS uuid) u, CAST('2030-02-01 03:04:05.678901+05:30' AS timestamptz) at`
	script := userTypes + "CREATE TABLE t AS SELECT 1 AS id, " + values + "; ALTER TABLE t ADD PRIMARY KEY (id);" + oddSettings
	onBothStores(t, script, justT, func(t *testing.T, f *follower) {
		f.exec("INSERT INTO t SELECT 2, " + values)
		f.sync()
		const query = "SELECT * FROM t ORDER BY id"
		rows, _ := f.conn.Query(t.Context(), query)
		want, err := pgx.CollectRows(rows, pgx.RowToStructByName[row])
		require.NoError(t, err)
		for i := range want { // pgx gives the same instants in the local zone
			w := &want[i]
			w.At, w.Stamp.Time, w.Times[0] = w.At.UTC(), w.Stamp.Time.UTC(), w.Times[0].UTC()
		}
		view, err := ivm.Watch[row](t.Context(), f.DB(), query)
		require.NoError(t, err)
		got, err := view.Rows(t.Context())
		require.NoError(t, err)
		require.Equal(t, want, got)
	})
}

func TestNaNIsNotNull(t *testing.T) {
	f := newDatabase(t, "CREATE TABLE t (id int PRIMARY KEY, v float8 NOT NULL); INSERT INTO t VALUES (1, 'NaN')").follow("t")
	view, err := ivm.Watch[float64](t.Context(), f.DB(), "SELECT v FROM t")
	require.NoError(t, err)
	rows, err := view.Rows(t.Context())
	require.NoError(t, err)
	require.True(t, math.IsNaN(rows[0]))
}

func TestTimesInQueries(t *testing.T) {
	const script = `CREATE TABLE t (id int PRIMARY KEY, at timestamptz, day date);
		INSERT INTO t VALUES (1, '2030-01-01 01:00+05', '2029-12-31'), (2, '2029-12-31 20:00:00.5Z', '2030-01-01'), (3, '2029-12-31 14:59-05', '2030-01-02'),
			(4, now() - interval '1 hour', NULL), (5, '1999-01-01Z', NULL), (6, '2030-01-01Z', NULL);` + oddSettings
	onBothStores(t, script, justT, func(t *testing.T, f *follower) {
		f.shows("SELECT date(at) AS day, unixepoch(at, 'subsec') AS unix FROM t WHERE id = 2", `[{"day": "2029-12-31", "unix": 1893441600.5}]`)
		f.shows("SELECT id FROM t WHERE at BETWEEN datetime('now', '-2 hours') AND datetime('now')", `[{"id": 4}]`)
		f.shows("SELECT id FROM t WHERE at = datetime('2030-01-01T01:00+05:00') AND at <= '2029-12-31 20:00:00'", `[{"id": 1}]`)

		instant := time.Date(2029, 12, 31, 20, 0, 0, 0, time.UTC)
		east, west := time.FixedZone("", 5*3600+1800), time.FixedZone("", -8*3600)
		midnight := instant.Add(4 * time.Hour)
		for column, args := range map[string][]time.Time{
			"at":  {instant, instant.In(east), instant.Add(time.Second / 2).In(west), midnight, midnight.In(west)},
			"day": {midnight, time.Date(2030, 1, 1, 0, 0, 0, 0, east)},
		} {
			for _, arg := range args {
				for _, test := range []string{"= $1", "< $1", "<= $1", "> $1", ">= $1", "IN ($1)"} {
					query := "SELECT id FROM t WHERE " + column + " " + test + " ORDER BY id"
					rows, _ := f.conn.Query(t.Context(), query, arg)
					want, err := pgx.CollectRows(rows, pgx.RowTo[int])
					require.NoError(t, err)
					view, err := ivm.Watch[int](t.Context(), f.DB(), query, arg)
					require.NoError(t, err, query, arg)
					got, err := view.Rows(t.Context())
					require.NoError(t, err)
					require.Equal(t, fmt.Sprint(want), fmt.Sprint(got), "%s with %v", query, arg)
				}
			}
		}
		for _, query := range []string{"SELECT id FROM t WHERE at IN (?)", "SELECT id FROM t WHERE at IN (SELECT value FROM json_each(?))"} {
			view, err := ivm.Watch[int](t.Context(), f.DB(), query, []time.Time{instant.In(west)})
			require.NoError(t, err)
			got, err := view.Rows(t.Context())
			require.NoError(t, err)
			require.Equal(t, []int{1}, got, query)
		}
		var id int
		if err := f.DB().SQL().QueryRowContext(t.Context(), "SELECT id FROM t WHERE at = ?", instant.In(east)).Scan(&id); !errors.Is(err, ivm.ErrNoSQL) {
			require.NoError(t, err)
			require.Equal(t, 1, id)
		}
	})
}

func TestANumericWithAScaleDividesAsAFraction(t *testing.T) {
	const script = `CREATE DOMAIN price AS numeric(8, 2); CREATE DOMAIN cost AS price;
		CREATE TABLE t (id numeric(20, 0) PRIMARY KEY, a numeric(10, 2), b cost, c numeric(20, -2)); INSERT INTO t VALUES (9007199254740993, 10, 6, 9e18 + 100)`
	onBothStores(t, script, justT, func(t *testing.T, f *follower) {
		f.through("SELECT CAST(id AS text) AS id, a / 4 AS a, b / 4 AS b, CAST(c AS text) AS c FROM t", "UPDATE t SET a = 1, b = 0.5")
	})
}

func TestANumericIsNeverRoundedInSilence(t *testing.T) {
	d := newDatabase(t, "CREATE TABLE t (id numeric PRIMARY KEY, v numeric); INSERT INTO t VALUES (1, 9.5), (2, 10), (3, -1)")
	const query, third = "SELECT v FROM t WHERE id = 4", "0.33333333333333333333"
	f := d.follow("t")
	d.exec("INSERT INTO t VALUES (4, " + third + "), (5, " + third + "4)")
	require.ErrorIs(t, f.Sync(t.Context()), postgres.ErrInexact)
	require.ErrorContains(t, f.Close(), "column t.v")
	require.ErrorContains(t, d.refusal(d.resuming("t")), "--text-numeric")
	d.await(leavesNothing)

	f = d.followWith(postgres.Options{Tables: justT, TextNumerics: []string{"t.v"}})
	f.shows(query, `[{"v": "`+third+`"}]`)
	f.through("SELECT id FROM t WHERE v > 0.3 AND v <> 10.0 ORDER BY v DESC", "INSERT INTO t VALUES (6, 1e40 + 1), (7, 1e40)")
	require.ErrorContains(t, d.refusal(postgres.Options{Tables: justT, TextNumerics: []string{"t.w"}}), `"t.w" is not a numeric column`)

	rounding := postgres.Options{Tables: justT, RoundNumerics: true}
	d.followWith(rounding).shows(query, `[{"v": 0.3333333333333333}]`)
	d.exec("INSERT INTO t VALUES (" + third + ", 0)")
	require.ErrorContains(t, d.refusal(rounding), "column t.id")
}
