package engine

import (
	"errors"
	"time"

	"github.com/freshet-db/freshet/storage/sqlitedb"
)

// pollEvery bounds how late another process's commit is seen. Waking to poll is all that an idle engine
// spends, and costs far more than the poll.
const pollEvery = 16 * time.Millisecond

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// follow pushes after each commit in this process, and polls for those of others.
func (e *Engine) follow() {
	f, failure := e.file, ""
	poll, refresh := time.NewTicker(pollEvery), time.NewTicker(e.config.Refresh)
	defer poll.Stop()
	defer refresh.Stop()
	for {
		clock, polling := false, false
		select {
		case <-e.life.Done():
			return
		case <-f.committed:
		case <-poll.C:
			polling = true
		case <-refresh.C:
			clock = true
		}
		e.mu.Lock()
		var err error
		// It goes on with no view left, since their triggers may need mending.
		switch {
		case f.followed && (!polling || f.monitor == nil || f.monitor.Poll() || e.behind):
			err = e.currentLocked(e.life, nothing)
		case f.followed:
		case f.monitor != nil && f.db.Retired():
			err = e.disconnectLocked()
		case !polling:
			e.keepPromisesLocked()
		}
		if clock {
			e.tickLocked()
		}
		e.mu.Unlock()
		if clock && f.mendDue() {
			signal(f.mend)
		}
		if err == nil {
			failure = ""
		} else if err.Error() != failure && e.life.Err() == nil {
			failure = err.Error()
			e.log.Error("freshet: views cannot be kept up", "error", err)
		}
	}
}

// tickLocked marks the results that time can change.
func (e *Engine) tickLocked() {
	for r := range e.loose {
		if r.clock || r.damaged() {
			r.expire()
		}
	}
}

// mendCapture waits for the write lock, which no caller may be made to do.
func (e *Engine) mendCapture() {
	const retryAfter = 100 * time.Millisecond
	var retry <-chan time.Time
	for logged := false; ; {
		select {
		case <-e.life.Done():
			return
		case <-e.file.mend:
		case <-retry:
		}
		err := e.file.mendCapture(e.life, true)
		if retry = nil; err != nil {
			retry = time.After(retryAfter)
		}
		serious := err != nil && !errors.Is(err, sqlitedb.ErrBusy) && !errors.Is(err, sqlitedb.ErrReplaced) && e.life.Err() == nil
		if serious && !logged {
			e.log.Warn("freshet: change capture cannot be installed, so views are rebuilt after each commit", "error", err)
		}
		logged = serious
	}
}

// rebuildPostponed builds the results that were too slow to rebuild within a push, so that their next
// reader need not.
func (e *Engine) rebuildPostponed() {
	for {
		select {
		case <-e.life.Done():
			return
		case <-e.file.rebuild:
		}
		// A reader that needs one of them tries again, and gets the error.
		_ = e.settle(e.life, func(r *result) bool { return r.views > 0 && r.needsBuild() })
	}
}
