// Package replica spreads views over many machines, with NATS JetStream as the replicated log.
//
// A [Publisher] beside the primary SQLite file sends what is committed there to a stream. A [Follower]
// starts from a snapshot, follows the stream, and offers an [ivm.DB] to watch. It applies each batch
// exactly once and shows only states that the primary committed. To read its own write on a follower,
// a caller takes [PositionOf] the primary after the commit and passes that to [Follower.WaitFor].
//
// Both ride out the loss of servers and of each other by themselves, and stop only for a fault that
// needs a person. docs/scaling.md is the manual. Programs that do not import this package link no NATS.
//
// # Snapshots and gaps
//
// The stream holds the publisher's position, two snapshots, and the batches since the older. Snapshots travel in
// pieces of 1 MiB, through an object store with the stream's name. The subject is "freshet.NAME".
//
//   - When a published definition or the list of tables changes, a batch would pass 64 MiB, the last publisher
//     crashed, or the file starts over, the publisher marks the place and makes a snapshot for followers to load.
//   - When the publisher cannot tell a table's changes, as when it is dropped and made again, the batch has it whole.
//   - A follower loads the newest snapshot if a batch that it needs is gone, or another program alters a followed table.
//   - If the stream or the object store is purged or deleted, the publisher makes what is missing.
//   - If _freshet_publisher is dropped under an active publisher, that makes it again once it reaches NATS. Until then
//     [PositionOf] fails.
//   - A file that was unpinned or uninstalled counts as another database.
//
// Both sides use the JetStream domain of the server that they connect to. A single leaf node gets one replica.
//
// # Space
//
// Let S be a snapshot, which is about the published rows' size without indexes; a follower logs it on loading one. Let
// B be the greater of S and [PublishOptions.Retain], and U the batches written while one snapshot is stored. Each
// server that holds a replica needs 3S + 2B + U. Each message adds about 700 bytes, and an idle publisher sends one a
// second. An account's limit counts every replica, unless it is a tier's.
//
// When a write is refused for lack of room, the publisher removes the older snapshot, the batches before the newest,
// and any unfinished snapshot. If it runs out again, it removes the newest too, and makes another. So the least that
// works is S + U, the largest batch, and 2 MiB. Below that it logs the cause once, and tries again after a pause that
// doubles from 0.1 to 30 seconds.
//
// A replicated stream and its object store get a max_bytes, as do those of an account that requires one. It starts at
// 64 KiB. The publisher raises it by a quarter, or by what a write needs, and lowers it when it makes room. To fix a
// limit yourself, make the stream beforehand with the discard policy "new", or remove freshet.max_bytes from its
// metadata. The publisher adds no max_bytes to a stream that exists. These reservations keep a server under its
// max_file_store only if every stream on it has one.
package replica
