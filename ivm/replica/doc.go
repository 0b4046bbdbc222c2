// Package replica spreads views over many machines, with NATS JetStream as the replicated log.
//
// A [Publisher] beside the primary SQLite file sends what is committed there to a stream. A [Follower]
// starts from a snapshot, follows the stream, and offers an [ivm.DB] to watch. It applies each batch
// exactly once and shows only states that the primary committed. To read its own write on a follower,
// a caller takes [PositionOf] the primary after the commit and passes that to [Follower.WaitFor].
//
// Both ride out the loss of servers and of each other by themselves, and stop only for a fault that
// needs a person. docs/scaling.md is the manual. Programs that do not import this package link no NATS.
package replica
