package primary

import (
	"fmt"
	"os"
	"syscall"
)

// fileID returns what a file keeps when it is renamed, and a copy does not.
func fileID(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	var info syscall.ByHandleFileInformation
	err = syscall.GetFileInformationByHandle(syscall.Handle(file.Fd()), &info)
	return fmt.Sprintf("%x.%x", info.FileIndexHigh, info.FileIndexLow), err
}
