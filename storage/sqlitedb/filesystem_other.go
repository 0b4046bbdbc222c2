//go:build !linux && !darwin && !freebsd && !windows

package sqlitedb

// On other systems every filesystem is taken to be local.

func networkFilesystem(string) (string, error) { return "", nil }
