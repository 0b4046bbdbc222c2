package pipeline_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/ivm"
)

func (s store) explain(t *testing.T, query string) ivm.Explanation {
	explanation, err := s.db.Explain(t.Context(), query)
	require.NoError(t, err)
	return explanation
}

func TestExplainNamesIndexes(t *testing.T) {
	explanation := openFile(t, tracker).explain(t, `
		SELECT title, (SELECT count(*) FROM comment WHERE issue = issue.id) FROM issue WHERE project = ? ORDER BY modified DESC LIMIT 50`)
	assert.Contains(t, explanation.String(), "Source issue via index issue_project where project = ?1 by modified DESC")
	assert.Contains(t, explanation.String(), "Source comment via index comment_issue where issue = id")
	assert.Contains(t, explanation.Mermaid(), "issue via index issue_project")
	assert.Empty(t, explanation.Advice)
}

func TestAdvisedIndexRemovesTheNeed(t *testing.T) {
	for _, query := range []string{
		"SELECT * FROM t WHERE a = ?",
		"SELECT * FROM t WHERE a = 1 AND b = ? ORDER BY c DESC LIMIT 5",
		"SELECT * FROM t ORDER BY a, b DESC LIMIT 5",
		"SELECT * FROM t ORDER BY a DESC, id LIMIT 5",
		"SELECT * FROM t ORDER BY b COLLATE NOCASE LIMIT 5",
		"SELECT * FROM t WHERE c = ? COLLATE BINARY",
		"SELECT * FROM t WHERE a > ?",
		"SELECT * FROM t WHERE b = ? AND (a, id) < (?, ?) ORDER BY a DESC, id DESC LIMIT 5",
		"SELECT max(a) FROM t WHERE b = ?",
		"SELECT * FROM t x JOIN t y ON y.a = x.id WHERE x.id = ?",
		"SELECT (SELECT b FROM t y WHERE y.a = x.id ORDER BY c) FROM t x",
	} {
		t.Run(query, func(t *testing.T) {
			s := openFile(t, "CREATE TABLE t (id INTEGER PRIMARY KEY, a INTEGER, b TEXT, c TEXT COLLATE NOCASE)")
			before := s.explain(t, query)
			require.Len(t, before.Advice, 1, before)
			require.NoError(t, s.Define(t.Context(), before.Advice[0]))
			after := s.explain(t, query)
			assert.Empty(t, after.Advice, after)
			assert.Contains(t, after.String(), "via index t_")
			assert.NotContains(t, after.String(), "Index ")
		})
	}
}

func TestExplainFlagsWhatIsNotRouted(t *testing.T) {
	onBothStores(t, tracker, func(t *testing.T, s store) {
		assert.Contains(t, s.explain(t, "SELECT * FROM issue WHERE title LIKE ?").String(), "not routed")
		assert.NotContains(t, s.explain(t, "SELECT * FROM issue WHERE project = ? AND modified < ?").String(), "not routed")
	})
}
