package ivm

import (
	"strconv"

	"github.com/freshet-db/freshet/internal/engine"
)

// rowKeys keeps the keys that a loop has been given, when the engine changes its rows' identities, as it does
// where operators take over from SQLite. The updates of one loop share it, and only the next one changes it.
type rowKeys struct {
	switches int
	prefix   string            // of the keys of rows that have entered since the last switch
	kept     map[string]string // the keys of those from before, by their identities now
}

func (k rowKeys) of(identity string) string {
	if kept, ok := k.kept[identity]; ok {
		return kept
	}
	return k.prefix + identity
}

// after returns the keys for a snapshot that follows another.
func (k rowKeys) after(snapshot, previous *engine.Snapshot) rowKeys {
	renamed := snapshot.Renamed(previous)
	if renamed == nil {
		return k
	}
	for now, before := range renamed {
		renamed[now] = k.of(before)
	}
	return rowKeys{k.switches + 1, "\xff" + strconv.Itoa(k.switches) + "\xff", renamed}
}

// giveKeys replaces the identities in an update's changes.
func giveKeys[T any](k rowKeys, changes []Change[T]) {
	if k.switches == 0 {
		return
	}
	for i, c := range changes {
		changes[i].Key = k.of(c.Key)
		if c.Kind == Left {
			delete(k.kept, c.Key)
		}
	}
}
