package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/freshet-db/freshet/ivm/postgres/internal/server"
)

// Slot is a follower's replication slot.
type Slot struct {
	// Name is the server's name for it, which begins with "freshet_".
	Name string
	// Temporary is set if it goes with its connection, and Active if a follower is reading it.
	Temporary, Active bool
	// Lost is set if the server has removed WAL that it needs. Its file will be copied again.
	Lost bool
	// Held is the bytes of WAL that the server keeps for it.
	Held int64
}

// Slots lists the slots that followers have in the database at a URL.
func Slots(ctx context.Context, url string) (slots []Slot, err error) {
	err = withConnection(ctx, url, func(conn *pgx.Conn) error {
		found, err := server.Slots(ctx, conn, "")
		for _, s := range found {
			slots = append(slots, Slot{s.Name, s.Temporary, s.Active, s.Lost, s.Held})
		}
		return err
	})
	return slots, err
}

// DropSlot drops the named slot of a follower that has stopped, and the publication that it made. Its file is
// copied again if it follows again. Publications that crashed followers have left go too.
func DropSlot(ctx context.Context, url, name string) error {
	name, err := server.SlotName(name)
	if err != nil {
		return err
	}
	return withConnection(ctx, url, func(conn *pgx.Conn) error {
		if err := server.Claim(ctx, conn, name); err != nil {
			return err
		}
		dropped, err := server.Release(ctx, conn, name)
		if err == nil && !dropped {
			err = fmt.Errorf("the database has no slot %s", name)
		}
		return errors.Join(err, server.Sweep(ctx, conn, name))
	})
}

func withConnection(ctx context.Context, url string, use func(*pgx.Conn) error) error {
	config, err := server.ParseConfig(url)
	if err != nil {
		return err
	}
	conn, err := server.Connect(ctx, config)
	if err != nil {
		return err
	}
	return errors.Join(use(conn), conn.Close(ctx))
}
