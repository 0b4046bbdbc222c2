package value

import (
	"cmp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDescribedCollations(t *testing.T) {
	// Texts between bars are equal, and each group is less than the next.
	for name, ascending := range map[string]string{
		DecimalCollation: "-Infinity -1e30 -10.01 -10|-10.00|-1e1 -9.99 -0.001 0|-0|0.00 1e-30 0.1|.1 0.10000000000000000000001 9 10 " +
			"100000000000000000000|1.0e+20 100000000000000000001 Infinity NaN . one",
		ArrayCollation:    `[ [] [-1] [2]|[2.0] [2,1] [2,null] [10] ["a"] ["a","b"] ["ab"] [[1],[2]] [null]`,
		CaselessCollation: "a|A b|B ä|Ä",
		EnumCollation([]string{"low", "High", "a_b", "high"}): "low High a_b high LOW other",
	} {
		key, groups := DescribedCollation(name).Key, strings.Fields(ascending)
		for i := range groups {
			for j := range groups {
				for a := range strings.SplitSeq(groups[i], "|") {
					for b := range strings.SplitSeq(groups[j], "|") {
						require.Equal(t, cmp.Compare(i, j), strings.Compare(key(a), key(b)), "%s and %s under %s", a, b, name)
					}
				}
			}
		}
	}
	require.Nil(t, DescribedCollation("NOCASE"))
	require.Nil(t, DescribedCollation(enumCollation+"_XY"))
}
