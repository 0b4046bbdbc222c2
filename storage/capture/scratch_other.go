//go:build !windows

package capture

import (
	"errors"
	"os"
)

// createScratch returns a file that only its owner can read, and that has no name, so it goes with the process.
func createScratch() (scratchFile, error) {
	file, err := os.CreateTemp("", "freshet-shadow-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
