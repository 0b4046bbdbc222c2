package sqlitedb

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// absolute leaves the links in a path, so that it follows them wherever they come to lead.
func absolute(path string) (string, error) {
	switch {
	case path == "":
		return "", errors.New("the path is empty")
	case filepath.IsAbs(path):
		return path, nil
	case runtime.GOOS == "windows":
		return filepath.Abs(path)
	}
	dir, err := os.Getwd()
	return dir + "/" + path, err // Join would take "link/.." out
}

// locate returns the real path of a database file, if it is a fit place for one. It never opens the
// file: closing it again would drop the locks that SQLite holds on it in this process.
func locate(path string, mustExist bool) (string, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil && (mustExist || !errors.Is(err, fs.ErrNotExist)):
		return "", err
	case err == nil && (!info.Mode().IsRegular() || info.Size() == 1): // SQLite would take one byte for an empty database
		return "", ErrNotDatabase
	}
	path, err = resolve(path)
	if err != nil {
		return "", err
	}
	places := []string{filepath.Dir(path)} // the WAL goes here
	if info != nil {
		places = append(places, path) // a single file can be mounted too
	}
	for _, place := range places {
		kind, err := networkFilesystem(place)
		if err != nil {
			return "", fmt.Errorf("filesystem of %q: %w", place, err)
		}
		if kind != "" {
			return "", fmt.Errorf("%w: %q is on %s", ErrNetworkFilesystem, place, kind)
		}
	}
	return path, nil
}

// resolve follows symbolic links, also one to a file that is not there yet. The path is absolute, and has no loop.
func resolve(path string) (string, error) {
	dir, name := filepath.Split(path) // unlike Dir and Abs, Split leaves "link/.." for the system to read
	dir, err := filepath.EvalSymlinks(dir + ".")
	if err != nil {
		return "", err
	}
	path = filepath.Join(dir, name)
	if target, err := os.Readlink(path); err == nil {
		if !filepath.IsAbs(target) {
			target = dir + string(filepath.Separator) + target
		}
		return resolve(target)
	}
	return path, nil
}

// fileURI names a file to the driver, which is told to write times as SQLite's date functions read them.
func fileURI(path, query string) string {
	path = filepath.ToSlash(path)
	if !strings.HasPrefix(path, "/") {
		path = "/" + path // before a drive letter
	}
	return (&url.URL{Scheme: "file", Path: path, RawQuery: query + "&_time_format=sqlite"}).String()
}
