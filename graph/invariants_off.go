//go:build !invariants

package graph

// Invariants reports whether the program was built with the tag invariants,
// which turns on checks that cost too much for production. A check that fails
// panics.
const Invariants = false
