package postgres

import (
	"errors"
	"slices"

	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/postgres/internal/server"
)

// Options are the settings of [Follow]. Only Tables is needed.
type Options struct {
	// Tables are named as in Postgres's SQL: issue, audit.issue or "Issue". A copy has the name as it is given,
	// so a query reads the second as "audit.issue".
	Tables []string
	// Path is the follower's own SQLite file. The default is the memory store.
	Path string
	// Slot makes the file resume where it stopped. It names a replication slot, which gets the prefix "freshet_"
	// and holds WAL from then on, until [DropSlot]. By default the slot is temporary, and each start copies the tables.
	Slot string
	// Publication is an existing one that has the tables. Its row filters and column lists apply. By default the
	// follower makes its own, for which its role must own the tables.
	Publication string
	// AllRows lets tables under row-level security be followed. Their copies have every row, and no policy.
	AllRows bool
	// RoundNumerics takes the nearest real for a numeric that would otherwise be [ErrInexact], except in a key.
	RoundNumerics bool
	// TextNumerics are numeric columns, as "table.column", to keep as text with all their digits.
	TextNumerics []string
	// Progress is called now and then while tables are copied, with the rows so far and Postgres's estimate of all.
	Progress func(rows, estimate int64)
	// Options open the follower's database.
	Options []ivm.Option
}

// checked returns options that share nothing with the caller's, and have the server's name for the slot.
func (o Options) checked() (_ Options, err error) {
	o.Tables, o.TextNumerics = slices.Clone(o.Tables), slices.Clone(o.TextNumerics)
	if o.Progress == nil {
		o.Progress = func(int64, int64) {}
	}
	if o.Path != "" {
		// The next commit waits for a checkpoint, so short ones cut the worst lag. The caller's pragmas come later, and win.
		o.Options = append([]ivm.Option{ivm.Pragma("wal_autocheckpoint = 250")}, o.Options...)
	}
	switch {
	case len(o.Tables) == 0:
		err = errors.New("there are no tables to follow")
	case o.Slot != "" && o.Path == "":
		err = errors.New("a named slot needs a file to resume")
	case o.Slot != "":
		o.Slot, err = server.SlotName(o.Slot)
	}
	return o, err
}
