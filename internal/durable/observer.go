package durable

import (
	"context"
	"crypto/rand"
	"database/sql"
	"strings"
	"time"
)

// leaseRow is a lease as it is stored. Each renewal changes it.
type leaseRow struct {
	holder  string
	expires int64
}

// newHolder returns a unique name that also tells others how long to wait for a renewal.
func newHolder(lifetime time.Duration) string { return rand.Text() + "/" + lifetime.String() }

// observer judges from one look after another whether a lease has run out. The expiry alone will not do:
// it comes from the holder's clock, which may have been years ahead.
type observer struct {
	job   Job
	seen  leaseRow
	since time.Time // when that was first seen
}

// vacant returns ErrRunning unless the lease has expired, or has been seen to go a lifetime without renewal.
func (o *observer) vacant(ctx context.Context, q Querier) error {
	found, err := Select(ctx, q, Leases, func(rows *sql.Rows, t *leaseRow) error { return rows.Scan(&t.holder, &t.expires) },
		`SELECT holder, CAST(expires AS INTEGER) FROM main._freshet_lease WHERE name = ?`, o.job.Name)
	if len(found) == 0 {
		return err
	}
	now := o.job.Clock.Now()
	if found[0] != o.seen {
		o.seen, o.since = found[0], now
	}
	if o.seen.expires > now.UnixMilli() && now.Sub(o.since) < o.lifetime() {
		return ErrRunning
	}
	return nil
}

// lifetime returns the holder's, or the observer's own if the holder has not told.
func (o *observer) lifetime() time.Duration {
	_, text, _ := strings.Cut(o.seen.holder, "/")
	if told, err := time.ParseDuration(text); err == nil {
		return told
	}
	return o.job.Lifetime
}

// ahead reports whether the expiry is later than a renewal by the observer's clock could have made it.
func (o *observer) ahead() bool { return o.seen.expires > o.since.Add(o.lifetime()).UnixMilli() }
