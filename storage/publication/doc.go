// Package publication keeps what a published file knows of its streams: one small table, and files beside it.
// Nothing depends on the table but publishers and positions, so losing it breaks no write.
//
// The table _freshet_publisher has a row for each stream. The first five columns are the same in every row.
//
//	format      1; a higher one is refused
//	source      the database's random identity
//	generation  rises each time that a publisher takes any of the streams
//	base        SQLite's count of commits when the generation began
//	log_seq     the last entry of the trigger log, if the file was upgraded
//	stream      the stream's name
//	claim       a random number, from the publisher that last took the stream
//	seal        a random text, from the last that stopped cleanly; its last message has the same
//
// The active publisher holds a lock on the empty file FILE-publisher-CLAIM.lock, with CLAIM in hex. A clean stop leaves
// the published tables' pages in FILE-publisher-STREAM.saved, with a version and a checksum. The next publisher uses
// that copy only if it is of the stream's last batch, and removes it in any case.
//
// # Why a position holds
//
// A position is a generation and a count of commits, and no clock has a part in it. Each publisher that takes the
// stream first commits a higher generation to the file. So a batch of a later generation includes every commit that a
// position of an earlier one does.
//
// Within a generation the count is SQLite's own, which starts again when all connections have closed. A publisher
// holds its lock for as long as it keeps its connection open, and a crash releases it. Whoever takes a position reads
// the generation and the count in one snapshot, and then tests that lock. If it is held, the count cannot have started
// again. If not, the position is the end of its generation, which only the next publisher's first batch reaches.
//
// In a stream or a follower's file, a position is 1:SOURCE:COMMITS:0:GENERATION. Users see SOURCE-GENERATION-COMMITS.
// SOURCE is in hex.
package publication
