// Package capture reads row changes from a SQLite file's write-ahead log. It sees every commit by any
// process, adds nothing to the file, and holds no lock between calls.
//
// The WAL says which pages were written. A [Reader] keeps a private shadow of the watched tables' b-trees,
// and compares the written pages with it. Whenever that is in doubt, or dearer than a fresh start, it
// reports the table as one to reload. So a surprise costs time, never a wrong row.
//
// # An example
//
// A table has a root, page 2, and three leaves. "UPDATE t SET n = 5 WHERE id = 150" writes one frame, for page 4.
//
//	         page 2:  | 100 | 200 |
//	page 3            page 4            page 5
//	ids to 100        101 to 200        from 201
//
// The reader takes these steps:
//
//  1. It begins a read transaction, and reads the frames since its last one, or only their headers if they are many. They name page 4.
//  2. It marks page 4 and its ancestor, page 2. Pages 3 and 5 are unmarked, so their rows are as they were.
//  3. If the shadow has an image of page 4, comparing the two gives one change: row 150.
//  4. If it has none, page 2 says that the leaf held ids 101 to 200. That range is reported as replaced by the
//     rows now on the page.
//  5. It updates the shadow and ends the transaction.
//
// # Partial and whole shadows
//
// A partial shadow has the interior pages and recent leaves, and gives new rows, deleted keys and replaced ranges.
// A whole one has every leaf too, and the overflow pages of the columns in use, and gives each change with its old
// row. It also outlasts a lost WAL, by comparing every page, and can be saved at a stop and compared with the file
// at the next start.
//
// A table is never whole while one of its VIRTUAL columns is in use, since only SQLite can compute those. When a
// further column comes into use that lies on overflow pages which were left out, the table is attached again, and is
// reloaded if a commit comes first.
//
// # Reading the source
//
//	reader.go, read.go   the interface, and one step from start to end
//	frames.go            which pages were written
//	walk.go, merge.go    from written pages to changed rows
//	overflow.go          writes that bypass a row's leaf
//	shadow.go, attach.go what is remembered, and how it is first filled
//	page.go, record.go   SQLite's file format: https://sqlite.org/fileformat.html
package capture
