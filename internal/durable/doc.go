// Package durable is what Freshet keeps in a user's file for records, persisted views and events:
// the tables and their versions, which docs/format.md describes, and the jobs that write to them, each
// in one process at a time.
//
// Every release must open the fixtures in ivm/persist/testdata and carry on from them.
//
// # Columns
//
// tables.go has the definitions. These columns need explaining:
//
//   - _freshet_view: args and columns are JSON arrays, in which text that is not UTF-8 is {"$text": HEX}. seq is
//     the last event that the rows include. position is the place in the WAL that they reflect, or an earlier one for
//     a rerun that later commits overtook. A restart does not use it: it computes the result afresh and compares.
//   - _freshet_view_record: the owner is "_freshet_view" and the collection a view's name. It is a table apart so
//     that a persisted view of _freshet_record never reads its own rows.
//   - _freshet_stream: source is "application", "view" or "schedule". It holds the events after trimmed, up to head.
//   - _freshet_consumer: seq is the last event that it is done with. The rest describe failures on the next.
//   - _freshet_dead_letter: retry is 1 while another attempt is wanted.
//   - _freshet_schedule: spec is "every DURATION" or "cron EXPRESSION". next is the first boundary without a tick.
//   - _freshet_lease: the name begins with the kind of job and a slash. holder is random for each tenure, and each of
//     its transactions checks it. It ends with a slash and the lifetime, such as "/15s"; without one, those who wait
//     assume their own.
//
// # Keys and cursors
//
// The key of a persisted view's row is a place, such as 7fffffffffffffff.8000000100000000: up to eight 64-bit
// numbers in hex, so that a new row fits between two others without touching them. If one would need a ninth, the
// rows around it get new places. Unless the query is rerun, "-" and a hash of the row's identity follow. The hash
// only helps a restart to see an edited row as changed. Rows are matched by value first, so nothing depends on a
// plan or a release keeping it.
//
// A record cursor is unpadded URL-safe base64 of five fields, each ended by a zero byte: the version "1", "true" if
// descending or else "false", the owner, the collection and the last key. It has at most 8,192 bytes.
package durable
