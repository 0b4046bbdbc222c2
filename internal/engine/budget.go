package engine

import (
	"math"
	"runtime/debug"
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"github.com/freshet-db/freshet/graph"
)

// Spending returns how the memory budget is used.
func (e *Engine) Spending() graph.Spending {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.pipeline.Spending()
}

// shedOnRequest has large stores moved to disk in the background, so that only their own views wait.
func (e *Engine) shedOnRequest(overdrawn <-chan struct{}) {
	for {
		select {
		case <-overdrawn:
		case <-e.life.Done():
		}
		if e.lock(e.life) != nil {
			return
		}
		e.shedLaterLocked()
		e.unlock()
	}
}

func (e *Engine) shedLaterLocked() {
	loan := e.pipeline.LendOverdrawn()
	if loan == nil {
		return
	}
	e.goLocked(func() {
		loan.Shed()
		e.mu.Lock()
		defer e.unlock()
		e.takeBackLocked(loan)
	})
}

// defaultBudget is a quarter of what the process may use. The collector needs as much again, and the
// rest is for SQLite, results and the application.
func defaultBudget() int64 { return min(debug.SetMemoryLimit(-1), systemMemory()) / 4 }

// systemMemory is the least of the cgroup's limit, the RAM and the address space.
var systemMemory = sync.OnceValue(func() int64 {
	least := uint64(math.MaxInt)
	for _, provider := range []memlimit.Provider{memlimit.FromCgroup, memlimit.FromSystem} {
		if limit, err := provider(); err == nil && limit > 0 { // an error means that there is none to be found
			least = min(least, limit)
		}
	}
	return int64(least)
})
