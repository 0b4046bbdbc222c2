package server

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/freshet-db/freshet/ivm/internal/replication"
)

// prefix begins the name of every slot of Freshet's, so that no other program's is ever dropped.
const prefix = "freshet_"

var slotSyntax = regexp.MustCompile(`^[a-z0-9_]{1,55}$`)

// SlotName returns the server's name for a slot that the user has named, with or without the prefix.
func SlotName(name string) (string, error) {
	name = strings.TrimPrefix(name, prefix)
	if !slotSyntax.MatchString(name) {
		return "", fmt.Errorf("a slot's name has 1 to 55 lower-case letters, digits and underscores, unlike %.80q", name)
	}
	return prefix + name, nil
}

// TemporaryName returns a name that no slot has had.
func TemporaryName() string { return prefix + "tmp_" + strings.ToLower(rand.Text()) }

// Slot is a replication slot of Freshet's.
type Slot struct {
	Name              string
	Temporary, Active bool
	Lost              bool          // the server has removed WAL that it needs
	Held              int64         // bytes of WAL
	Confirmed         pglogrepl.LSN // changes before it cannot be had
}

// Slots lists those of the connection's database, or only the one with a name.
func Slots(ctx context.Context, conn *pgx.Conn, name string) ([]Slot, error) {
	rows, _ := conn.Query(ctx, `
		SELECT slot_name, temporary, active, wal_status IS NOT DISTINCT FROM 'lost',
			coalesce(pg_current_wal_insert_lsn() - restart_lsn, 0)::int8, coalesce(confirmed_flush_lsn, '0/0')::text
		FROM pg_replication_slots
		WHERE database = current_database() AND plugin = 'pgoutput' AND starts_with(slot_name, $1) AND $2::text IN ('', slot_name::text) ORDER BY 1`,
		prefix, name) // the rows have the error
	return pgx.CollectRows(rows, pgx.RowToStructByPos[Slot])
}

// DropSlot drops a slot of the connection's database if there is one, and reports whether there was. It waits a
// little for the server to notice that the slot's last user has gone.
func DropSlot(ctx context.Context, conn *pgx.Conn, name string) (bool, error) {
	const pause, tries = 10 * time.Millisecond, 200
	for try := 0; ; try++ {
		// Dropping a slot that is in use would leave an error in the server's log. A temporary one goes by itself.
		slots, err := Slots(ctx, conn, name)
		if len(slots) == 0 {
			return false, err
		}
		if !slots[0].Active && !slots[0].Temporary || try == tries {
			_, err = conn.Exec(ctx, "SELECT pg_drop_replication_slot($1)", name)
			return err == nil, Advise(err, InsufficientPrivilege, "it takes a role with REPLICATION")
		}
		if err := replication.Sleep(ctx, pause); err != nil {
			return false, err
		}
	}
}

// CreateSlot leaves a replication connection in a transaction that sees exactly the commits before the position
// that it returns, where the slot begins. It waits for every transaction that has written and is still open.
func CreateSlot(ctx context.Context, conn *pgconn.PgConn, name string, temporary bool) (pglogrepl.LSN, error) {
	if err := conn.Exec(ctx, "BEGIN READ ONLY ISOLATION LEVEL REPEATABLE READ").Close(); err != nil {
		return 0, err
	}
	created, err := pglogrepl.CreateReplicationSlot(ctx, conn, name, "pgoutput",
		pglogrepl.CreateReplicationSlotOptions{Temporary: temporary, Mode: pglogrepl.LogicalReplication, SnapshotAction: "(SNAPSHOT 'use')"})
	if err != nil {
		err = Advise(err, DuplicateObject, "it serves another database or program, so choose another name")
		return 0, Advise(err, LimitExceeded, "drop one that is not needed, or raise max_replication_slots and restart the server")
	}
	return pglogrepl.ParseLSN(created.ConsistentPoint)
}

// Release drops a slot and its publication, whose name the connection has claimed. It reports whether there was a slot.
func Release(ctx context.Context, conn *pgx.Conn, name string) (bool, error) {
	dropped, err := DropSlot(ctx, conn, name)
	return dropped, errors.Join(err, Publication{conn, name}.drop(ctx))
}
