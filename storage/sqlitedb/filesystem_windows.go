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

func readOnlyFilesystem(path string) bool {
	var flags uint32
	root, err := volume(path)
	return err == nil && windows.GetVolumeInformation(root, nil, 0, nil, nil, &flags, nil, 0) == nil &&
		flags&windows.FILE_READ_ONLY_VOLUME != 0
}

func volume(path string) (*uint16, error) {
	name, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return nil, err
	}
	root := make([]uint16, windows.MAX_LONG_PATH)
	return &root[0], windows.GetVolumePathName(name, &root[0], uint32(len(root)))
}
