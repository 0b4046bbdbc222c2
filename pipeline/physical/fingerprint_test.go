package physical_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/stream"
	"github.com/freshet-db/freshet/internal/testkit"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/pipeline/physical"
)

const twoTables = `CREATE TABLE t (id INTEGER PRIMARY KEY, a INTEGER, b INTEGER, s TEXT, j TEXT);
	CREATE TABLE u (id INTEGER PRIMARY KEY, a INTEGER, b INTEGER, s TEXT, j TEXT);
	CREATE INDEX t_a ON t (a, b)`

// nearlyAlike has a query on each line for each of the choices in «», of which no two compute the same.
const nearlyAlike = `SELECT «1¦1.0¦'1'¦x'31'¦json('1')¦NULL¦0.0¦-0.0¦''¦x''» FROM t WHERE b = 1
SELECT «json_object('x', 1)¦json_object('x', 1.0)¦json_object('y', 1)¦json_object('x', '1')¦'{"x":1}'» FROM t
SELECT json_object(«'x', a¦'y', a¦'x', j¦'x', json(j)¦'x', a, 'y', b¦'y', b, 'x', a») FROM t
SELECT «a + b¦a - b¦b - a¦a || b¦a = b¦a IS b¦min(a, b)¦max(a, b)¦nullif(a, b)¦coalesce(a, b)» FROM t
SELECT «upper(s)¦lower(s)¦hex(s)¦length(s)¦j -> 'x'¦j ->> 'x'¦j ->> 'y'» FROM t
SELECT CAST(s AS «INTEGER¦REAL¦NUMERIC¦BLOB») FROM t
SELECT id FROM «t¦u» WHERE s «= 'a'¦= 'a' COLLATE NOCASE¦= 'a' COLLATE RTRIM¦IN ('a', 'b')¦COLLATE NOCASE IN ('a', 'b')»
SELECT id FROM «t¦u» WHERE «a¦+a¦b¦s» «=¦IS¦<¦<=¦>¦<>» ?
SELECT id FROM t WHERE «a = ?1 AND b > ?2¦a = ?2 AND b > ?1¦a = ?1 OR b > ?2»
SELECT id FROM «t¦u» ORDER BY «a¦a DESC¦a NULLS LAST¦a DESC NULLS FIRST¦s¦s COLLATE NOCASE», id LIMIT «2¦3¦2 OFFSET 1»
SELECT «count(*)¦count(a)¦count(DISTINCT a)¦count(*) FILTER (WHERE a > 1)¦sum(a)¦total(a)¦avg(a)¦min(a)¦max(a)» FROM t «¦GROUP BY b»
SELECT «group_concat(s¦group_concat(s, '-'¦json_group_array(s» ORDER BY id «¦DESC») FROM t
SELECT «t.s¦u.s» FROM t «¦LEFT» JOIN u ON u.«id¦b» = t.a
SELECT «EXISTS¦NOT EXISTS¦» (SELECT u.«a FROM u WHERE u.id = t.a¦a FROM u WHERE u.id = t.b») FROM t
SELECT a FROM t «UNION¦UNION ALL¦EXCEPT¦INTERSECT» SELECT b FROM u
VALUES «(1, 2)¦(1), (2)¦(1), (3)¦(1, 2), (1, 2)»`

// expand returns every text that the choices make.
func expand(texts ...string) (all []string) {
	for _, text := range texts {
		before, rest, found := strings.Cut(text, "«")
		if !found {
			all = append(all, text)
			continue
		}
		choices, after, _ := strings.Cut(rest, "»")
		for choice := range strings.SplitSeq(choices, "¦") {
			all = append(all, expand(before+choice+after)...)
		}
	}
	return all
}

func TestQueriesThatDifferHaveDifferentFingerprints(t *testing.T) {
	for _, p := range planners(t) {
		p.define(twoTables)
		seen := map[physical.Fingerprint]string{}
		for _, sql := range expand(strings.Split(nearlyAlike, "\n")...) {
			fingerprint := p.choose(sql).Fingerprint
			assert.Empty(t, seen[fingerprint], "%s: %s", p.name, sql)
			seen[fingerprint] = sql
		}
	}
}

func TestRespellingsHaveOneFingerprint(t *testing.T) {
	for _, p := range planners(t) {
		p.define(twoTables + "; CREATE VIEW v AS SELECT id AS n, a FROM t")
		for _, spellings := range []string{
			"«SELECT¦select /* all */\n» «id¦ID AS n¦(\"id\")¦rowid» FROM «t¦T x¦main.t» WHERE a «=¦==» «?¦?1¦:a»",
			"SELECT n FROM «v¦(SELECT id AS n, a FROM t)» WHERE a > «2¦1 + 1¦'2'¦0x2»",
			"SELECT a AS k, «count(*)¦COUNT()» FROM t GROUP BY «a¦k¦1» ORDER BY «a¦k ASC¦1 NULLS FIRST»",
			"SELECT «ifnull¦coalesce»(t.s, x.s) FROM t «JOIN u x ON¦INNER JOIN u AS x ON¦, u x WHERE» x.id = t.a",
		} {
			queries := expand(spellings)
			for _, sql := range queries[1:] {
				assert.True(t, p.choose(queries[0]).Fingerprint == p.choose(sql).Fingerprint, "%s: %s", p.name, sql)
			}
		}
	}
}

func TestAFingerprintGoesByTheDefinitionsThatItReads(t *testing.T) {
	const query = "SELECT b FROM t WHERE a = ? AND b > 0 AND b > 1"
	seen := map[physical.Fingerprint]string{}
	for _, definition := range expand(
		"CREATE TABLE t («a, b¦a, b NOT NULL¦a, b REAL¦a, b, c»); CREATE INDEX i ON t (a)",
		"CREATE TABLE t (a, b); CREATE INDEX «j ON t (a)¦i ON t (a, b)¦i ON t (a) WHERE b > 0¦i ON t (a) WHERE b > 1»",
	) {
		file := planners(t)[0]
		file.define(definition)
		before := file.choose(query)
		assert.Empty(t, seen[before.Fingerprint], definition)
		seen[before.Fingerprint] = definition

		file.define("CREATE TABLE other (a); CREATE INDEX other_a ON other (a)")
		after := file.choose(query)
		require.NotSame(t, firstSource(before.Root).Scan.Table, firstSource(after.Root).Scan.Table)
		assert.True(t, before.Fingerprint == after.Fingerprint, definition)
	}
}

func firstSource(n physical.Node) *physical.Source {
	if source, ok := n.(*physical.Source); ok {
		return source
	}
	return firstSource(n.Inputs()[0])
}

func TestNearlyAlikeViewsOnOneEngineEqualSQLite(t *testing.T) {
	insert := func(id int64, a, b value.Value, s string) (step stream.Step) {
		for _, name := range []string{"t", "u"} {
			step.Changes = append(step.Changes, mutation.Change{
				Op: mutation.Insert, Target: &mutation.Target{Table: name, Columns: []string{"id", "a", "b", "s", "j"}},
				Values: value.Row{value.Int(id), a, b, value.Text(s), value.Text(`{"x":"` + s + `"}`)},
			})
			a, b = b, a
		}
		step.Kind = stream.Tx
		return step
	}
	one, two := value.Int(1), value.Int(2)
	steps := []stream.Step{{Kind: stream.Exec, SQL: twoTables}, insert(1, two, one, "a"), insert(2, value.Null, one, "A")}
	queries := expand(strings.Split(nearlyAlike, "\n")...)
	for i, sql := range queries {
		args := value.Row{value.Text("1"), one}[:strings.Count(sql, "?")]
		steps = append(steps, stream.Step{Kind: stream.Watch, Name: strconv.Itoa(i), SQL: sql, Args: args})
	}
	steps = append(steps, insert(3, one, two, "a "), insert(4, two, value.Null, "1.5"), insert(5, one, one, "1"))
	var tally testkit.Tally
	require.NoError(t, testkit.Check(t.Context(), steps, []testkit.Setup{{}, {File: true}}, &tally))
	require.Equal(t, len(queries), tally.Queries)
}

func TestGeneratedViewsThatAllStayOpenEqualSQLite(t *testing.T) {
	for seed := uint64(1); seed <= 3; seed++ {
		steps := slices.DeleteFunc(testkit.Generate(seed), func(s stream.Step) bool { return s.Kind == stream.Unwatch })
		var tally testkit.Tally
		require.NoError(t, testkit.Check(t.Context(), steps, testkit.Setups(seed), &tally), "seed %d", seed)
		require.Greater(t, tally.Queries, 30, "seed %d", seed)
	}
}
