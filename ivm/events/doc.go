// Package events keeps streams of JSON events in the database, and runs consumers that never miss one.
//
// A stream has one kind of writer: the application ([Append]), a schedule ([Every], [Cron]) or the
// persisted view of the same name. Its events are numbered from 1 in commit order. A view's events are net
// differences between its results, not one for each write.
//
// [Consume], [ConsumeTx], [Every] and [Cron] block. Any number of processes may make the same call: one
// holds a lease and works, and the others wait to take over. Each returns the context's error when that
// ends, ivm.ErrClosed when the database is closed, and [ErrLeadershipLost] when it has been taken over.
// If the file cannot be written, it returns that error. An idle holder makes three small writes in each [Lifetime],
// and those who wait only read.
//
// A name has at most 255 bytes of UTF-8, with no control character, and its case matters. An event has at most 16 MiB
// of JSON, nested at most 1,000 deep. Many events in one call of [Append] cost less than many calls.
//
// # When the clock is set back
//
// Within a process the clock never steps back: it carries on from where it was, and so stays ahead of the system's
// until the process restarts. A process that finds a stored time far ahead does not wait for it:
//
//   - A lease is taken over once it has been seen to go one of its holder's lifetimes without renewal. [Seek] and
//     [Forget] wait as long to tell whether a consumer is running.
//   - A schedule goes on from the present, and logs that. A [Tick] can then come twice, unless it was the last or the
//     step was under a minute.
//   - A retry waits no longer than the longest delay for that attempt.
//   - [Trim] deletes such an event with the first later one that is old enough.
package events
