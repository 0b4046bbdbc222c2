// Package durable is what Freshet keeps in a user's file for records, persisted views and events:
// the tables and their versions, which docs/format.md describes, and the jobs that write to them, each
// in one process at a time.
package durable
