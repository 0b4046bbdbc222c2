//go:build !linux && !darwin && !freebsd && !windows

package sqlitedb

// On other systems every filesystem is taken to be local and writable.

func networkFilesystem(string) (string, error) { return "", nil }

func readOnlyFilesystem(string) bool { return false }
