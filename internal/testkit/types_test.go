package testkit

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/stream"
	"github.com/freshet-db/freshet/pipeline/plan"
)

// fits checks NULLs and nesting. It takes one scalar for another, since generated tables hold any in any column.
func fits(v any, t plan.Type) bool {
	if t.Kinds&plan.Unknown != 0 {
		return true
	}
	switch v := v.(type) {
	case nil:
		return t.Kinds&plan.Null != 0
	case []any:
		return t.Kinds&plan.Array != 0 && !slices.ContainsFunc(v, func(item any) bool { return t.Element == nil || !fits(item, *t.Element) })
	case map[string]any:
		if v["$blob"] == nil {
			return t.Kinds&plan.Object != 0 && len(v) == len(t.Members) &&
				!slices.ContainsFunc(t.Members, func(m plan.Member) bool { return !fits(v[m.Name], m.Type) })
		}
	}
	return t.Kinds&(plan.Scalar|plan.Boolean) != 0
}

func TestRowsFitTheirInferredTypes(t *testing.T) {
	checked := 0
	for seed := range uint64(setting(t, "FRESHET_SOAK", 100) / 25) {
		s, err := open(t.Context(), Setup{File: true}, filepath.Join(t.TempDir(), "app.db"), &clock{})
		require.NoError(t, err)
		for _, step := range Generate(seed) {
			if s.Run(t.Context(), &step) != nil || step.Kind != stream.Watch { // SQLite refuses some
				continue
			}
			view, err := s.View(step.Name)
			require.NoError(t, err)
			signature, err := s.Engine.Signature(t.Context(), step.SQL, nil)
			require.NoError(t, err)
			var optional []string
			for _, param := range signature.Params {
				optional = append(optional, param.Name)
			}
			signature, err = s.Engine.Signature(t.Context(), step.SQL, optional)
			require.NoError(t, err)
			snapshot, _, err := view.Read(t.Context())
			require.NoError(t, err)
			var rows []any
			decoder := json.NewDecoder(strings.NewReader(string(snapshot.JSON())))
			decoder.UseNumber()
			require.NoError(t, decoder.Decode(&rows))
			for _, row := range rows {
				if !fits(row, plan.Type{Kinds: plan.Object, Members: signature.Row}) {
					t.Errorf("seed %d: %s\n%v\n%v", seed, step.SQL, row, signature.Row)
					break
				}
				checked++
			}
		}
		require.NoError(t, s.Close())
		require.NoError(t, s.db.Close())
	}
	t.Logf("%d rows", checked)
	require.Greater(t, checked, 50)
}
