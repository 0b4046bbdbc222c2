package server

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/freshet-db/freshet/ivm/postgres/internal/catalog"
	"github.com/freshet-db/freshet/ivm/postgres/internal/mapping"
)

// The SQLSTATEs that get advice or another try.
const (
	ProtocolViolation     = "08P01"
	ReadOnlyTransaction   = "25006"
	InsufficientPrivilege = "42501"
	SyntaxError           = "42601"
	DuplicateObject       = "42710"
	TooManyConnections    = "53300"
	LimitExceeded         = "53400"
	ObjectInUse           = "55006"
	LockNotAvailable      = "55P03"
)

// Code returns the SQLSTATE of an error that the server sent, or "".
func Code(err error) string {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return failure.Code
	}
	return ""
}

// Advise adds what to do to an error with a certain SQLSTATE.
func Advise(err error, code, format string, args ...any) error {
	if Code(err) != code {
		return err
	}
	return fmt.Errorf("%w: %s", err, fmt.Sprintf(format, args...))
}

const poolerAdvice = "a connection pooler such as PgBouncer seems to be in the way: connect to Postgres's own host and port"

// settings keep a role's or a database's own from cutting the follower short, and let the server notice a dead one.
// Setting row_security off makes a query fail where a policy would hide rows.
var settings = map[string]string{
	"statement_timeout": "0", "lock_timeout": "0", "idle_in_transaction_session_timeout": "0", "idle_session_timeout": "0",
	"transaction_timeout": "0", "default_transaction_isolation": "read committed", "synchronous_commit": "local",
	"row_security": "off", "jit": "off", "quote_all_identifiers": "off", "synchronize_seqscans": "off",
	"tcp_keepalives_idle": "30", "tcp_keepalives_interval": "10", "tcp_keepalives_count": "3",
}

// configure passes over the settings that the server is too old to have.
func configure(ctx context.Context, conn *pgconn.PgConn, extra map[string]string) error {
	all := maps.Clone(settings)
	maps.Copy(all, mapping.Settings)
	maps.Copy(all, extra)
	var pairs []string
	for name, setting := range all {
		pairs = append(pairs, fmt.Sprintf("('%s', '%s')", name, setting))
	}
	return conn.Exec(ctx, "SELECT set_config(name, setting, false) FROM (VALUES "+strings.Join(pairs, ", ")+
		") s (name, setting) WHERE current_setting(name, true) IS NOT NULL").Close()
}

// ask returns the first row of a query. It prepares nothing, so it works through a pooler.
func ask(ctx context.Context, conn *pgconn.PgConn, sql string) (row []string, err error) {
	results, err := conn.Exec(ctx, sql).ReadAll()
	if err != nil {
		return nil, err
	}
	for _, cell := range results[0].Rows[0] {
		row = append(row, string(cell))
	}
	return row, nil
}

// Connect opens an ordinary connection, with a session of its own.
func Connect(ctx context.Context, config *pgx.ConnConfig) (*pgx.Conn, error) {
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return nil, Advise(err, ProtocolViolation, poolerAdvice)
	}
	err = refuseSharedSession(ctx, conn)
	if err == nil {
		// A stamp is planned once, perhaps while the catalogs are small, and must stay cheap when they are not.
		err = configure(ctx, conn.PgConn(), map[string]string{"enable_seqscan": "off", "enable_bitmapscan": "off"})
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close(ctx))
	}
	return conn, nil
}

// refuseSharedSession finds a pooler that hands a session to other clients, which would get the follower's
// settings and locks. Every proxy gives a process ID of its own making, but not every one does that.
func refuseSharedSession(ctx context.Context, conn *pgx.Conn) error {
	const sql = "SELECT pg_backend_pid()"
	own, err := ask(ctx, conn.PgConn(), sql)
	if err != nil || own[0] == strconv.Itoa(int(conn.PgConn().PID())) {
		return err
	}
	other, err := pgconn.ConnectConfig(ctx, &conn.Config().Config)
	if err != nil {
		return err
	}
	defer other.Close(ctx)
	for range 8 {
		for _, asked := range []*pgconn.PgConn{other, conn.PgConn()} {
			pid, err := ask(ctx, asked, sql)
			if err != nil {
				return err
			}
			if (pid[0] == own[0]) == (asked == other) {
				return errors.New(poolerAdvice)
			}
		}
	}
	return nil
}

// CheckSettings says what keeps a server from being followed, if anything.
func CheckSettings(ctx context.Context, conn *pgx.Conn) error {
	var (
		version int
		level   string
		standby bool
		slots   int
	)
	err := conn.QueryRow(ctx, `SELECT current_setting('server_version_num')::int / 10000, current_setting('wal_level'), pg_is_in_recovery(),
		current_setting('max_replication_slots')::int`).Scan(&version, &level, &standby, &slots)
	switch {
	case err != nil:
		return err
	case version < 15:
		return fmt.Errorf("the server is of version %d, and following it needs 15 or later", version)
	case standby:
		return errors.New("the server is a standby: connect to the primary")
	case level != "logical":
		return fmt.Errorf("wal_level is %q: run ALTER SYSTEM SET wal_level = logical, and restart the server", level)
	case slots == 0:
		return errors.New("the server allows no slots: raise max_replication_slots, and restart it")
	}
	return nil
}

// Identity tells a database from any other, but not from a physical copy of itself.
type Identity struct {
	System   string `json:"system"`
	Database string `json:"database"`
}

// ConnectReplication opens a replication connection to the server that beside is connected to.
func ConnectReplication(ctx context.Context, beside *pgx.Conn) (*pgconn.PgConn, Identity, error) {
	config := &beside.Config().Config
	config.RuntimeParams["replication"] = "database"
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		err = Advise(err, InsufficientPrivilege, "run ALTER ROLE %s REPLICATION, or grant your provider's role for that", catalog.Quote(config.User))
		err = Advise(err, TooManyConnections, "raise max_wal_senders, and restart the server")
		return nil, Identity{}, Advise(err, ProtocolViolation, poolerAdvice)
	}
	identity, err := identify(ctx, conn, beside)
	if err == nil {
		err = configure(ctx, conn, nil)
	}
	if err != nil {
		return nil, Identity{}, errors.Join(err, conn.Close(ctx))
	}
	return conn, identity, nil
}

func identify(ctx context.Context, conn *pgconn.PgConn, beside *pgx.Conn) (Identity, error) {
	system, err := ask(ctx, conn, "IDENTIFY_SYSTEM")
	if err != nil {
		return Identity{}, Advise(err, SyntaxError, poolerAdvice)
	}
	const sql = "SELECT oid, extract(epoch FROM pg_postmaster_start_time()) FROM pg_database WHERE datname = current_database()"
	here, err := ask(ctx, conn, sql)
	if err != nil {
		return Identity{}, err
	}
	there, err := ask(ctx, beside.PgConn(), sql)
	if err != nil {
		return Identity{}, err
	}
	if here[1] != there[1] {
		return Identity{}, errors.New("two connections have reached different servers: give the primary's own host, or set target_session_attrs=primary")
	}
	return Identity{system[0], here[0]}, nil
}
