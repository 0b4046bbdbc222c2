// Package testkit holds what the tests of several packages share. No product code imports it.
//
// Most of it is a generator: [Generate] makes random schemas, queries and transactions, [Check] compares
// an engine with SQLite on them, and [Shrink] cuts a failure down. A [Trial] compares work as well, on large tables.
// The rest is for tests of the command and the handlers:
// [Get] reads an event stream, [Transcript] gathers output, and [Elsewhere] is another program.
// [RunScripts] runs tests that are written as text.
//
// # Running the generator
//
// It compares every view with SQLite after every transaction and step of the clock: on both stores, with state on
// disk, under a tiny memory budget, and with the planner's choices taken at random. It also checks diffs, which
// columns are nested, and the state that operators hold. A failure is shrunk to a file for "freshet replay", which
// runs it unless it uses the function or the collation that the generator registers.
//
//	go test ./internal/testkit                                                    # a few queries
//	FRESHET_SOAK=100000 FRESHET_SEED=1 go test -v -timeout 0 ./internal/testkit   # that many, from that seed
//	FRESHET_SEEDS=100 go test -run 'AtOnce|RewrittenLeaves' ./internal/testkit    # parallel pushes, and large tables
//	FRESHET_WORK=10000 FRESHET_GOALS=1 go test -v -timeout 0 -run WorkIsNear ./internal/testkit
//
// The last has tables of up to 30,000 rows and random indexes, and compares each view's work with SQLite's. Package
// pipeline has two more checks:
//
//	go test -run '^$' -fuzz FuzzPlanner -fuzzminimizetime 1x ./pipeline
//	FRESHET_LONG=1 go test -run TestCostFollowsTheResult ./pipeline               # rows read, on a million rows
package testkit
