// Package testkit holds what the tests of several packages share. No product code imports it.
//
// Most of it is a generator: [Generate] makes random schemas, queries and transactions, [Check] compares
// an engine with SQLite on them, and [Shrink] cuts a failure down. Besides, [Get] reads an event stream.
package testkit
