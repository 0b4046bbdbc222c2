package graph

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"

	"github.com/dustin/go-humanize"

	"github.com/freshet-db/freshet/storage"
)

// Budget bounds the memory of all graphs that share it. Their memory is of three kinds:
//
//   - movable: what stores hold. Past the budget, the largest store moves to disk, whichever graph has it.
//   - pinned: partitions, shares and page directories, which cannot move. Past its part of the budget,
//     a large graph that pins more fails with storage.ErrTooLarge.
//   - buffered: what an operator has in hand during a step, which it keeps within Room.
//
// A graph counts by itself, and comes to the budget only when it has grown or shrunk by a good deal.
type Budget struct {
	limit     int64
	disk      *storage.SQLite
	overdrawn chan struct{} // nil unless large moves are delegated

	mu       sync.Mutex // covers the rest, and each account's balance
	accounts map[*account]struct{}
	total    balance
	moves    int64
	peak     int64
}

type balance struct{ movable, pinned, buffered, disk int64 }

func (b *balance) add(other balance, sign int64) {
	b.movable += sign * other.movable
	b.pinned += sign * other.pinned
	b.buffered += sign * other.buffered
	b.disk += sign * other.disk
}

func (b *balance) usage() storage.Usage {
	return storage.Usage{Memory: b.movable + b.pinned + b.buffered, Disk: b.disk}
}

const (
	// PartitionBytes is the charge for an open partition of any operator.
	PartitionBytes = 256
	// leastPinned may be pinned under any budget, so that a small one means "on disk" and not "nothing works".
	leastPinned = 4 << 20
	// So many bytes are moved, or deleted from disk, within about the time that a push may keep others waiting.
	briefMove  = 2 << 20
	briefClear = 4 * briefMove
)

// NewBudget returns a budget of so many bytes. It opens no database until state has to move.
func NewBudget(limit int64) *Budget {
	cacheRows := min(limit/16, 64<<20) / storage.RowBytes
	return &Budget{limit: limit, disk: storage.NewSQLite(int(cacheRows)), accounts: map[*account]struct{}{}}
}

// Delegate has a large store moved only by its own graph, while that is Unhurried. The channel receives when one
// should move, and its reader is then to have the Overdrawn graph Shed. It must come before the first graph.
func (b *Budget) Delegate() <-chan struct{} {
	b.overdrawn = make(chan struct{}, 1)
	return b.overdrawn
}

// Overdrawn returns the graph that has a store to move, or nil. It may be called at any time.
func (b *Budget) Overdrawn() *Graph {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.excessLocked() <= 0 {
		return nil
	}
	return b.largestLocked(&account{}).graph
}

// Shed moves stores to disk as the budget demands, until ctx ends.
func (g *Graph) Shed(ctx context.Context) error { return g.Do(ctx, func() {}) }

// headroom is kept free for what graphs gain between two reports, and while a store moves.
func (b *Budget) headroom() int64 { return b.limit / 8 }

func unlimited() *Budget { return NewBudget(math.MaxInt64) }

// Close deletes all that has moved to disk.
func (b *Budget) Close() error { return b.disk.Close() }

// Spending is how a budget is used.
type Spending struct {
	storage.Usage
	Limit int64
	Moves int64 // of stores to disk
	Peak  int64 // the most memory that has been reported
}

// Spending may be called at any time.
func (b *Budget) Spending() Spending {
	b.mu.Lock()
	defer b.mu.Unlock()
	return Spending{b.total.usage(), b.limit, b.moves, b.peak}
}

// account is a graph's part in its budget.
type account struct {
	busy         sync.Mutex // held during a step, and by whoever moves the graph's stores between steps
	drift, slack int64      // bytes gained since the last report, and how many may be before the next
	unmoved      error      // why a store could not move

	graph   *Graph  // set by the first report
	balance balance // as last reported
	largest int64   // the most that moving one store would free, likewise
}

// holding is a node's part in its graph's account.
type holding struct {
	store            *storage.Movable
	stuck            bool // the store could not move, and counts as pinned
	pinned, buffered int64
	memory, disk     atomic.Int64 // as last reported
}

// Store returns the node's store, which is empty and lasts until Teardown.
func (n *Node) Store() *storage.Movable {
	if n.store == nil {
		n.store = n.graph.Store().(*storage.Movable)
	}
	return n.store
}

// Pin counts bytes that cannot move, or with a negative number gives them back.
func (n *Node) Pin(bytes int) {
	n.pinned += int64(bytes)
	n.graph.account.drift += int64(bytes)
}

// Buffer counts bytes that are in hand for a part of a step, or with a negative number gives them back.
func (n *Node) Buffer(bytes int) {
	n.buffered += int64(bytes)
	n.graph.account.drift += int64(bytes)
}

// Room returns how many bytes an operator may have in one buffer.
func (n *Node) Room() int {
	room := min(n.graph.slots.budget.limit/8, math.MaxInt32)
	if n.store != nil && n.store.OnDisk() {
		room = min(room, 4<<20)
	}
	return int(room)
}

// Grew says about how much the node's store has gained or lost. Any store may move during the call, so
// no scan may be under way, and a page that is in use must have been copied.
func (n *Node) Grew(bytes int) {
	a := &n.graph.account
	a.drift += int64(bytes)
	if a.drift > a.slack || a.drift < -a.slack {
		n.graph.keepBudget()
	}
}

// Usage returns what the node held at its graph's last report. It may be called at any time.
func (n *Node) Usage() storage.Usage {
	return storage.Usage{Memory: n.memory.Load(), Disk: n.disk.Load()}
}

// Measure brings the graph's figures up to date, unless it is busy. It may be called at any time.
func (g *Graph) Measure() {
	if g.account.busy.TryLock() {
		defer g.account.busy.Unlock()
		if g.account.graph != nil {
			g.report()
		}
	}
}

// report tells the budget what the graph holds, and returns how much more is pinned than before.
func (g *Graph) report() (pinnedMore int64) {
	var (
		sum     balance
		largest int64
	)
	for _, n := range g.nodes {
		own := n.balance()
		sum.add(own, +1)
		largest = max(largest, own.movable)
		n.memory.Store(own.usage().Memory)
		n.disk.Store(own.disk)
	}
	a, b := &g.account, g.slots.budget
	a.drift, a.slack = 0, min(max(sum.usage().Memory/8, 4<<10), 256<<10, b.limit/16)
	b.mu.Lock()
	defer b.mu.Unlock()
	if a.graph == nil {
		a.graph, b.accounts[a] = g, struct{}{}
	}
	pinnedMore = sum.pinned - a.balance.pinned
	b.total.add(a.balance, -1)
	b.total.add(sum, +1)
	b.peak = max(b.peak, b.total.usage().Memory)
	a.balance, a.largest = sum, largest
	return pinnedMore
}

func (n *Node) balance() balance {
	own := balance{pinned: n.pinned + int64(n.Partitions)*PartitionBytes, buffered: n.buffered}
	if n.store == nil {
		return own
	}
	stored := n.store.Usage()
	own.disk = stored.Disk
	if n.stuck {
		own.pinned += stored.Memory
	} else {
		own.movable = stored.Memory
	}
	return own
}

// keepBudget reports, and then moves stores or fails as the budget demands.
func (g *Graph) keepBudget() {
	if g.damaged {
		g.account.drift = 0
		return
	}
	a, b := &g.account, g.slots.budget
	pinnedMore := g.report()
	for g.ctx.Err() == nil {
		victim := b.victim(a)
		if victim == nil {
			break
		}
		victim.graph.moveLargest(g.ctx)
		if victim != a {
			victim.busy.Unlock()
		}
	}
	if pinnedMore > 0 && b.blames(a) {
		g.Fail(b.refusal(a))
	}
}

func (b *Budget) excessLocked() int64 {
	return b.total.movable - max(b.limit-b.headroom()-b.total.pinned-b.total.buffered, b.limit/8)
}

// largestLocked returns the account with the largest store, which is preferred if there is a tie.
func (b *Budget) largestLocked(preferred *account) *account {
	largest := preferred
	for a := range b.accounts {
		if a.largest > largest.largest {
			largest = a
		}
	}
	return largest
}

// victim returns the account whose largest store own's graph must move now, or nil. If that is not own, it is locked.
func (b *Budget) victim(own *account) *account {
	b.mu.Lock()
	defer b.mu.Unlock()
	excess := b.excessLocked()
	if excess <= 0 {
		return nil
	}
	switch largest := b.largestLocked(own); {
	case largest == own && own.graph.Unhurried:
		return own
	case largest.largest > briefMove && b.overdrawn != nil:
		select {
		case b.overdrawn <- struct{}{}:
		default:
		}
	case largest == own || largest.busy.TryLock():
		return largest
	}
	if excess > b.limit/8 && own.largest > 0 { // the headroom is gone, and the largest store has yet to move
		return own
	}
	return nil
}

func (g *Graph) moveLargest(ctx context.Context) {
	var (
		largest *Node
		most    int64
	)
	for _, n := range g.nodes {
		if movable := n.balance().movable; movable > most {
			largest, most = n, movable
		}
	}
	if largest != nil {
		g.move(ctx, largest)
	}
	g.report()
}

func (g *Graph) move(ctx context.Context, n *Node) {
	b, first := g.slots.budget, !n.store.OnDisk()
	switch err := n.store.Move(ctx, b.disk); {
	case err != nil && ctx.Err() == nil:
		n.stuck, g.account.unmoved = true, err
	case err == nil && first:
		b.mu.Lock()
		defer b.mu.Unlock()
		b.moves++
	}
}

// blames reports whether too much is pinned, and the account has a large part in that. So small views go
// on working beside one that has taken nearly all there is.
func (b *Budget) blames(a *account) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	most := max(b.limit-b.headroom()-b.limit/8, leastPinned)
	return b.total.pinned > most && a.balance.pinned >= min(most/16, b.total.pinned/int64(len(b.accounts)))
}

func (b *Budget) refusal(a *account) error {
	cause := "is open lookups and page directories, which cannot move to disk"
	if a.unmoved != nil {
		cause = "could not move to disk (" + a.unmoved.Error() + ")"
	}
	return b.advise(fmt.Errorf("%w: %s of its state %s", storage.ErrTooLarge, humanize.IBytes(uint64(a.balance.pinned)), cause))
}

// advise adds what to do about it to an error that is storage.ErrTooLarge.
func (b *Budget) advise(err error) error {
	if !errors.Is(err, storage.ErrTooLarge) {
		return err
	}
	return fmt.Errorf("%w; all views share a budget of %s, which ivm.MemoryBudget or --memory raises", err, humanize.IBytes(uint64(b.limit)))
}

// leaveBudget waits for anyone who is moving the graph's stores, and gives back all that it held.
// It returns how much of that was on disk.
func (g *Graph) leaveBudget() (onDisk int64) {
	a, b := &g.account, g.slots.budget
	a.busy.Lock()
	defer a.busy.Unlock()
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.accounts, a)
	b.total.add(a.balance, -1)
	onDisk = a.balance.disk
	a.graph, a.balance, a.largest = nil, balance{}, 0
	return onDisk
}
