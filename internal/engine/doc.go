// Package engine keeps views up to date on one store. It decides when to push, what to rebuild and what
// to rerun, and hands readers immutable versions. Package ivm is its typed face.
//
// # Locks and jobs
//
// One mutex covers the engine, its pipeline and its store. A function whose name ends in Locked is called
// with it held, and never lets go of it. Writers through the database's pool never take it.
//
// The mutex is held for a push or a build that promises to take under 20 ms. Longer work is a job (reading.go):
//
//  1. Prepare, under the mutex: fork the store's snapshot, so that the job reads the state that the views are at.
//  2. Compute, without it: choose a plan, open a partition, push a heavy batch, or have SQLite run a query.
//  3. Commit, under it again, unless the result has moved on meanwhile.
//
// A job that opens a partition or pushes borrows the shape. Changes for the shape are queued, and pushed as
// one net batch when it comes back. So equal plans always share one shape, however slow the machine is. A
// reader that needs a borrowed shape waits a quarter of a second, and then has SQLite run its query meanwhile.
//
// If eight jobs in a row are overtaken by commits or get no fork, the work is done under the mutex. So is all
// work on the memory store, which has one state and cannot be forked.
//
// # A result's states
//
// A reader takes a result that is live, ran or failed as it is. In any other state it computes it first, once
// for all readers. Only moveLocked, in state.go, changes the state.
//
//	unbuilt  to live once built; to due if only SQLite can run it, or while building takes long; else to failed
//	live     to behind while its shape is lent; to unbuilt if it loses its operators
//	behind   to live when the shape comes back; to due meanwhile
//	due      to ran; to live when a build in the background ends
//	ran      to due when one of its tables changes, or the time if it reads that
//	failed   to unbuilt when one of its tables changes
//
// A result loses its operators when its table is redefined, when a batch costs more than starting afresh, and
// after an error. It keeps its last good rows, so subscribers get a difference. An error in the data, such as
// malformed JSON, fails only the partitions that it reaches. Operators evaluate some expressions on rows that
// SQLite would skip, so SQLite then has the last word.
//
// # Operators or reruns
//
// Package work counts what SQLite and the operators do in one unit, and these decisions go by its counts. The
// times are what that work takes on a usual machine.
//
//   - Who gives the first result (attempt.go). A build has a head start of 3 ms. Then SQLite runs the query
//     too, and the build may do eight times the work that SQLite has done, and 100 ms more.
//   - When to build again (guard.go). A build that was given up is tried again, with another plan and twice the
//     allowance, once the reruns have cost as much. So builds in vain cost at most twice the reruns.
//   - Where a push runs, and whether pushes pay (pipeline/push.go). One that promises to take over 20 ms runs in
//     the background. One that holds up other views for 50 ms, or costs four rebuilds, gives way to a rebuild.
//     A view whose pushes keep costing more than reruns is rerun, and coming back takes twice the saving each time.
//   - When to plan again (replan.go). That is when held rows or the work of pushes have doubled, after ANALYZE,
//     and when the schema changes. The new plan is taken only if it builds with clearly less work.
//
// Rows from SQLite and rows from operators have different keys. switch.go bridges them, so that readers see no change.
//
// # Times as arguments
//
// A view may neither miss rows whose times another driver spelled nor differ from its query, so it fails. The
// plan names the stored columns that each parameter meets. For each, a hidden result looks for one value in
// another spelling (checks.go). It is shared among views, and read at the same version as they are.
package engine
