// Package testkit holds what the tests of several packages share. No product code imports it.
//
// Most of it is a generator: [Generate] makes random schemas, queries and transactions, [Check] compares
// an engine with SQLite on them, and [Shrink] cuts a failure down. A [Trial] compares work as well, on large tables.
// The rest is for tests of the command and the handlers:
// [Get] reads an event stream, [Transcript] gathers output, and [Elsewhere] is another program.
// [RunScripts] runs tests that are written as text.
package testkit
