// Package capture reads row changes from a SQLite file's write-ahead log. It sees every commit by any
// process, adds nothing to the file, and holds no lock between calls.
//
// The WAL says which pages were written. A [Reader] keeps a private shadow of the watched tables' b-trees,
// and compares the written pages with it. Whenever that is in doubt, or dearer than a fresh start, it
// reports the table as one to reload. So a surprise costs time, never a wrong row.
//
// docs/capture.md has a worked example. A reading order for the source:
//
//	reader.go, read.go   the interface, and one step from start to end
//	frames.go            which pages were written
//	walk.go, merge.go    from written pages to changed rows
//	overflow.go          writes that bypass a row's leaf
//	shadow.go, attach.go what is remembered, and how it is first filled
//	page.go, record.go   SQLite's file format: https://sqlite.org/fileformat.html
package capture
