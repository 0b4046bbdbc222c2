//go:build !unix

package capture

import "io/fs"

// copyOwner has nothing to do where a file inherits its folder's access rules.
func copyOwner(string, fs.FileInfo) {}
