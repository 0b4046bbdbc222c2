package catalog

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAStampSeesOnlyTransactionsThatHaveEnded(t *testing.T) {
	for snapshot, seen := range map[string]map[uint32]bool{
		"10:20:10,14":                      {9: true, 10: false, 11: true, 14: false, 19: true, 20: false, 21: false},
		"20:20:":                           {19: true, 20: false},
		"4294967290:4294967301:4294967290": {4294967290: false, 4294967295: true, 4: true, 5: false}, // the numbers have wrapped around
	} {
		for xid, want := range seen {
			require.Equal(t, want, Stamp{snapshot: snapshot}.Sees([]uint32{xid}), "%d in %s", xid, snapshot)
		}
	}
}
