package sqlitedb

import "golang.org/x/sys/windows"

// networkFilesystem names the filesystem of path if it is remote, as a virtual machine's shared folder is.
func networkFilesystem(path string) (string, error) {
	root, err := volume(path)
	if err == nil && windows.GetDriveType(root) == windows.DRIVE_REMOTE {
		return "a network drive", nil
	}
	return "", err
}

func volume(path string) (*uint16, error) {
	name, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return nil, err
	}
	root := make([]uint16, windows.MAX_LONG_PATH)
	return &root[0], windows.GetVolumePathName(name, &root[0], uint32(len(root)))
}
