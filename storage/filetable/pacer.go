package filetable

import (
	"time"

	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/storage/capture"
)

// pacer leaves gaps between snapshots. SQLite starts its WAL over only at a write that finds nobody reading
// it, so without them a steady writer's WAL would grow for ever.
type pacer struct {
	threshold uint32 // frames past which a gap is due; 0 is longWAL

	// Of the gap under way, if since is not zero:
	since, moved time.Time        // its start, and the last commit that was seen
	seen         capture.Position // at moved
	commits      uint32           // seen while no fork was open

	notBefore time.Time // the reader has asked for a rest
}

const (
	longWAL    = 2000 // frames: twice what makes SQLite checkpoint
	longestGap = 3 * time.Second
	quietGap   = 100 * time.Millisecond // without a commit, after which no reset is coming
	// futileCommits have each had the chance to reset the WAL, so something else is in the way.
	futileCommits = 256
)

// noteRead begins a gap if the WAL, which has just been read to its end, is long. Only a checkpoint leads to a
// reset, and an application may put that off, so there is no gap before one has begun.
func (p *pacer) noteRead(conn *sqlite.Conn, at capture.Position, rest time.Duration) {
	if rest > 0 {
		p.notBefore = time.Now().Add(rest)
	}
	if at.Frames < longWAL {
		p.threshold, p.since = 0, time.Time{}
	}
	if at.Frames < max(p.threshold, longWAL) || !p.since.IsZero() {
		return
	}
	if copied, err := conn.Checkpointed(); err == nil && copied > 0 {
		p.since, p.seen, p.commits = time.Now(), at, 0
		p.moved = p.since
	}
}

// pausing reports whether a snapshot that can wait should.
func (p *pacer) pausing(conn *sqlite.Conn, forks int) bool {
	if !p.notBefore.IsZero() && time.Now().Before(p.notBefore) {
		return true
	}
	if p.since.IsZero() {
		return false
	}
	now := time.Now()
	live, err := conn.LivePosition()
	if err != nil || live.Salt != p.seen.Salt {
		p.threshold, p.since = 0, time.Time{}
		return false
	}
	if live != p.seen || forks > 0 {
		if forks == 0 {
			p.commits += live.Commits - p.seen.Commits
		}
		p.seen, p.moved = live, now
	}
	switch {
	case now.Sub(p.moved) > quietGap:
		p.threshold = live.Frames + longWAL/2
	case p.commits > futileCommits || now.Sub(p.since) > longestGap:
		p.threshold = live.Frames + live.Frames/2 // so that views do not lag for what they cannot mend
	default:
		return true
	}
	p.since = time.Time{}
	return false
}
