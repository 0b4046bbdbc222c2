package server

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/freshet-db/freshet/ivm/postgres/internal/catalog"
)

// A follower's slot and its own publication have one name, on which its session holds an advisory lock. A
// publication with the mark, but with no slot and no lock, has been left behind.
const (
	mark    = "Made by Freshet, which drops it with the replication slot of the same name."
	lockKey = "hashtextextended($1::text, 0)"
)

// Claim takes a name until the connection closes. It waits a little, for the session of a follower that has just died.
func Claim(ctx context.Context, conn *pgx.Conn, name string) error {
	err := pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, "SET LOCAL lock_timeout = '2s'"); err != nil {
			return err
		}
		_, err := tx.Exec(ctx, "SELECT pg_advisory_lock("+lockKey+")", name)
		return err
	})
	if Code(err) == LockNotAvailable {
		return fmt.Errorf("slot %s is in use: stop the follower that has it", name)
	}
	return err
}

// Publication is a follower's own.
type Publication struct {
	Conn *pgx.Conn
	Name string
}

// find reports whether a publication has the name, and whether a follower has made it.
func (p Publication) find(ctx context.Context) (exists, marked bool, err error) {
	err = p.Conn.QueryRow(ctx, `SELECT count(*) > 0, count(*) FILTER (WHERE obj_description(oid, 'pg_publication') = $2) > 0
		FROM pg_publication WHERE pubname = $1`, p.Name, mark).Scan(&exists, &marked)
	return exists, marked, err
}

func (p Publication) members(ctx context.Context) (map[uint32]string, error) {
	var (
		members = map[uint32]string{}
		oid     uint32
		name    string
	)
	rows, _ := p.Conn.Query(ctx, `SELECT prrelid, prrelid::regclass::text FROM pg_publication_rel JOIN pg_publication p ON p.oid = prpubid
		WHERE pubname = $1 AND obj_description(p.oid, 'pg_publication') = $2`, p.Name, mark) // the rows have the error
	_, err := pgx.ForEachRow(rows, []any{&oid, &name}, func() error {
		members[oid] = name
		return nil
	})
	return members, err
}

// alter is given one table at a time. It then waits for a lock while it holds none, and cannot deadlock with a migration.
func (p Publication) alter(ctx context.Context, change string) error {
	_, err := p.Conn.Exec(ctx, "ALTER PUBLICATION "+catalog.Quote(p.Name)+" "+change)
	return err
}

// Prune takes out every relation but the given ones.
func (p Publication) Prune(ctx context.Context, keep map[uint32]string) error {
	members, err := p.members(ctx)
	for oid, name := range members {
		if keep[oid] == "" {
			err = errors.Join(err, p.alter(ctx, "DROP TABLE ONLY "+name))
		}
	}
	return err
}

const existingAdvice = "have the tables' owner run CREATE PUBLICATION, and name that in Options.Publication or --publication"

// Add makes the publication if need be, and gives it the relations that it lacks. They are never partitioned
// tables, which would bring in each later partition whether or not it had a replica identity.
func (p Publication) Add(ctx context.Context, relations map[uint32]string) error {
	if err := p.create(ctx); err != nil {
		return err
	}
	members, err := p.members(ctx)
	if err != nil {
		return err
	}
	for _, oid := range slices.Sorted(maps.Keys(relations)) {
		if members[oid] != "" {
			continue
		}
		if err := p.alter(ctx, "ADD TABLE ONLY "+relations[oid]); err != nil {
			return Advise(err, InsufficientPrivilege, "only a table's owner may publish it, so "+existingAdvice)
		}
	}
	return nil
}

func (p Publication) create(ctx context.Context) error {
	exists, marked, err := p.find(ctx)
	if err != nil {
		return err
	}
	if exists && !marked {
		return fmt.Errorf("publication %s is not Freshet's: choose another name for the slot", p.Name)
	}
	var generated bool
	if err := p.Conn.QueryRow(ctx, "SELECT current_setting('server_version_num')::int >= $1", catalog.SendsGenerated).Scan(&generated); err != nil {
		return err
	}
	options := "publish = 'insert, update, delete, truncate'"
	if generated { // or a table with one in its replica identity would refuse updates
		options += ", publish_generated_columns = stored"
	}
	if exists {
		return p.alter(ctx, "SET ("+options+")")
	}
	_, err = p.Conn.Exec(ctx, fmt.Sprintf("CREATE PUBLICATION %[1]s WITH (%s); COMMENT ON PUBLICATION %[1]s IS '%[3]s'", catalog.Quote(p.Name), options, mark))
	config := p.Conn.Config()
	err = Advise(err, InsufficientPrivilege, "GRANT CREATE ON DATABASE %s TO %s, or "+existingAdvice, catalog.Quote(config.Database), catalog.Quote(config.User))
	return Advise(err, ReadOnlyTransaction, existingAdvice)
}
