package engine

import (
	"context"
	"slices"

	"github.com/freshet-db/freshet/internal/work"
	"github.com/freshet-db/freshet/pipeline"
	"github.com/freshet-db/freshet/storage/table"
)

// supervisor does in the background what pushes ask for. The pipeline calls it with the mutex held.
type supervisor struct{ *Engine }

// goLocked runs a task in the background, unless the engine is closed.
func (e *Engine) goLocked(do func()) {
	if e.closed.Load() {
		return
	}
	e.background++
	e.work.Go(func() {
		do()
		e.mu.Lock()
		defer e.unlock()
		e.background--
	})
}

// MayRerun implements pipeline.Supervisor.
func (e supervisor) MayRerun() bool { return e.mayRerunLocked() }

// Later implements pipeline.Supervisor.
func (e supervisor) Later(do func()) { e.goLocked(do) }

// PushLater implements pipeline.Supervisor.
func (e supervisor) PushLater(loan *pipeline.Loan) {
	e.goLocked(func() {
		rd := &reading{engine: e.Engine}
		err := rd.run(e.life, func(_ context.Context, fork *table.Fork) (task, error) { return rd.pushLocked(loan, fork) })
		if err != nil && !rd.done {
			e.mu.Lock()
			defer e.unlock()
			loan.Abandon()
			e.endInterimsLocked()
		}
	})
}

func (rd *reading) pushLocked(loan *pipeline.Loan, fork *table.Fork) (task, error) {
	e := rd.engine
	giveBack := func(bool) { e.takeBackLocked(loan) }
	if *fork == nil && !rd.inline() && !loan.Recalled() {
		return nil, errNeedsFork
	}
	rd.done = true
	loan.Prepare()
	if *fork != nil && !loan.Recalled() {
		conn := (*fork).Conn()
		conn.FixPlans(true)
		return e.startLocked(job{func(context.Context) { loan.Push(conn) }, giveBack}, fork), nil
	}
	if !loan.Recalled() {
		loan.Push(e.store.Conn())
	}
	giveBack(true)
	return nil, nil
}

// Reconsider implements pipeline.Supervisor.
func (e supervisor) Reconsider(shape *pipeline.Shape, worth work.Units) {
	e.doubted[shape] = max(e.doubted[shape], worth)
	if !e.replanning {
		e.replanning = true
		e.goLocked(e.replanAll)
	}
}

// replanAll takes one shape after another, so that planning again never has more than one core.
func (e *Engine) replanAll() {
	for {
		replans := e.takeDoubted()
		if replans == nil {
			return
		}
		// What one result finds is mostly true of all. Where plans go by the arguments, a few are asked.
		const mostMisses = 3
		misses := 0
		for _, p := range replans {
			rd := &reading{engine: e}
			err := rd.run(e.life, func(ctx context.Context, fork *table.Fork) (task, error) { return p.decideLocked(ctx, rd, fork) })
			misses++
			if p.moved {
				misses = 0
			}
			sensitive := p.from.Plan().Sensitive || p.plan == nil || p.plan.Sensitive
			if err != nil || misses == mostMisses || misses > 0 && !sensitive {
				break
			}
		}
	}
}

// takeDoubted returns a replan for each result of some shape, or nil if no shape is left.
func (e *Engine) takeDoubted() (replans []*replan) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for shape, worth := range e.doubted {
		delete(e.doubted, shape)
		for listener := range shape.Listeners() {
			if r, ok := listener.(*Result); ok {
				replans = append(replans, &replan{result: r, from: shape, worth: worth})
			}
		}
		if replans != nil {
			slices.SortFunc(replans, func(a, b *replan) int { return bySerial(a.result, b.result) })
			return replans
		}
	}
	e.replanning = false
	return nil
}

// replan is one try at moving a result to a better plan. The old operators keep it up meanwhile, and go on
// doing so if anything is amiss.
type replan struct {
	result *Result
	from   *pipeline.Shape
	worth  work.Units // the most that the new plan's build may take

	query *pipeline.Query
	plan  *pipeline.Plan
	tried bool
	moved bool
}

func (p *replan) stale() bool {
	r := p.result
	return r.partition == nil || r.partition.Shape() != p.from || r.state == closed
}

func (p *replan) limit(spent work.Units) error {
	if spent > p.worth {
		return errCostly
	}
	return nil
}

func (p *replan) decideLocked(ctx context.Context, rd *reading, fork *table.Fork) (task, error) {
	r, e := p.result, rd.engine
	q, err := e.pipeline.PrepareFor(r.id.sql, r.args)
	if q != p.query {
		p.query, p.plan = q, nil
	}
	target := e.pipeline.Find(p.plan)
	switch {
	case p.stale():
		rd.done = true
	case err != nil || e.unsupportedLocked(q) != nil || target == p.from:
		p.finishLocked(rd, opening{})
	case target.Lent():
		return e.awaitReturnLocked(target), nil
	case p.plan != nil && target == nil && p.needsTrial():
		p.tryLocked(ctx, rd)
	case p.plan != nil && !r.prepareForLocked(p.plan):
		return yield, nil
	case *fork == nil && !rd.inline():
		return nil, errNeedsFork
	case p.plan == nil:
		return p.chooseLocked(rd, fork), nil
	case *fork == nil:
		partition, _ := e.pipeline.Open(ctx, p.plan, q, r.args, r, p.limit) // the old plan will do
		p.finishLocked(rd, opening{partition: partition})
	default:
		open, err := r.openJobLocked(p.plan, q, *fork, p.limit, func(o opening) { p.finishLocked(rd, o) })
		if err == nil {
			return e.startLocked(open, fork), nil
		}
		p.finishLocked(rd, opening{})
	}
	return nil, nil
}

// needsTrial reports whether the plan should prove its worth before the store copies a table for it. The copy
// may take far longer than the plan is allowed.
func (p *replan) needsTrial() bool {
	return !p.tried && p.worth <= headStart && slices.ContainsFunc(p.plan.Wants, func(w pipeline.Want) bool { return w.OldRows })
}

// tryLocked opens the plan and closes it again, with no commit in between that would need old rows.
func (p *replan) tryLocked(ctx context.Context, rd *reading) {
	p.tried = true
	partition, _ := rd.engine.pipeline.Open(ctx, p.plan, p.query, p.result.args, p.result, p.limit) // the old plan will do
	if partition == nil || partition.Work() > p.worth {
		p.finishLocked(rd, opening{partition: partition})
		return
	}
	partition.Close()
}

func (p *replan) chooseLocked(rd *reading, fork *table.Fork) task {
	e, c := rd.engine, p.result.newChoiceLocked(p.query)
	commitLocked := func(valid bool) {
		p.plan = c.plan
		if !valid || c.err != nil {
			p.finishLocked(rd, opening{})
		}
	}
	if *fork == nil {
		c.make(e.store.Conn())
		commitLocked(true)
		return nil
	}
	conn := (*fork).Conn()
	return e.startLocked(job{func(context.Context) { c.make(conn) }, commitLocked}, fork)
}

// finishLocked moves the result to a partition that has proved its worth.
func (p *replan) finishLocked(rd *reading, o opening) {
	r := p.result
	rd.done = true
	p.moved = o.partition != nil && o.partition.Work() <= p.worth && !p.stale() && r.state == live
	if !p.moved {
		o.discard()
		if !p.stale() {
			r.watchLocked(p.from.Plan().Wants)
		}
		return
	}
	r.engine.replans++
	r.rows, r.vouched = r.currentRows().Freeze(), true
	if !sameIdentities(&r.partition.Rows, &o.partition.Rows) {
		r.planKeying = newKeying()
	}
	r.partition.Close()
	r.query = p.query
	r.useLedgerLocked(p.query)
	r.moveLocked(behind)
	r.adoptLocked(o.partition)
}
