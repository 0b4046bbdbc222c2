//go:build unix && !linux

package vfs

import (
	"errors"

	"golang.org/x/sys/unix"
)

const (
	hasOFD         = false
	setOFD, getOFD = -1, -2
)

func reopenWritable(int32) (int32, error) { return -1, errors.ErrUnsupported }

func grantAccess(int, *unix.Stat_t, string) {}
