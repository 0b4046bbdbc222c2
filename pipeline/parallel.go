package pipeline

import (
	"cmp"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/work"
)

// Shapes share no state, so a large batch is pushed through several at once.

const (
	// workerWorth is the least work that another goroutine is started for.
	workerWorth = 500 * work.Microsecond
	mostWorkers = 8
	// fewChanges is too few to go by a shape's mean work for each, which a rare heavy one makes.
	fewChanges = 16
)

// workersFor returns how many goroutines some shapes' pushes keep busy.
func workersFor(shapes []*Shape) int {
	var total, largest work.Units
	for _, s := range shapes {
		if s.fed > fewChanges {
			expected := s.expectedWork(s.fed)
			total, largest = total+expected, max(largest, expected)
		}
	}
	if total-largest < workerWorth {
		return 1
	}
	return min(1+int((total-largest)/workerWorth), len(shapes), mostWorkers, runtime.GOMAXPROCS(0))
}

// pushAll pushes shapes that have been fed, and publishes the outcomes.
func (p *Pipeline) pushAll(shapes []*Shape) {
	if len(shapes) > 1 {
		if workers := workersFor(shapes); workers > 1 {
			p.pushInParallel(shapes, workers)
			return
		}
	}
	for _, s := range shapes {
		s.push(false)
	}
}

func (p *Pipeline) pushInParallel(shapes []*Shape, workers int) {
	// The longest come first, so that the workers finish together.
	slices.SortStableFunc(shapes, func(a, b *Shape) int { return cmp.Compare(b.expectedWork(b.fed), a.expectedWork(a.fed)) })
	for _, s := range shapes {
		s.preparePush(false)
	}
	var (
		taken   atomic.Int64
		helpers sync.WaitGroup
		pushes  = make([]pushed, len(shapes))
		took    = make([]time.Duration, len(shapes))
	)
	pushThrough := func(conn *sqlite.Conn) {
		for i := taken.Add(1) - 1; i < int64(len(shapes)); i = taken.Add(1) - 1 {
			s, start := shapes[i], Uptime()
			restore := s.readThrough(conn)
			pushes[i] = s.runPush(s.pushLimit)
			restore()
			took[i] = Uptime() - start
		}
	}
	for helper := range workers - 1 {
		twin, err := p.store.Twin()
		if err != nil { // the others take its part
			break
		}
		defer twin.Close() // it fails if the file has been replaced, and then the next batch is a reset
		helpers.Go(func() { pushThrough(twin.Conn()) })
		if helper == 0 {
			p.times.Parallel += int64(len(shapes))
		}
	}
	pushThrough(p.store.Conn())
	helpers.Wait()
	for i, s := range shapes {
		s.finishTimedPush(pushes[i], took[i])
	}
}
