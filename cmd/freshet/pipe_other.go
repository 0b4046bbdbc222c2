//go:build !unix

package main

import (
	"context"
	"io"
)

// awaitClosedPipe leaves it to the next write to find a pipe closed.
func awaitClosedPipe(context.Context, io.Writer) bool { return false }
