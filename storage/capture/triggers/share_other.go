//go:build !unix

package triggers

import "io/fs"

// share has nothing to do where a file inherits its folder's access rules.
func share(string, fs.FileInfo) {}
