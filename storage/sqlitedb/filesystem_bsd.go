//go:build darwin || freebsd

package sqlitedb

import "golang.org/x/sys/unix"

// networkFilesystem names the filesystem of path if it is remote or a virtual machine's shared folder.
func networkFilesystem(path string) (string, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(path, &stat); err != nil {
		return "", err
	}
	name := unix.ByteSliceToString(stat.Fstypename[:])
	switch name {
	case "AppleVirtIOFS", "virtiofs", "vmhgfs", "prl_fs", "vboxsf":
		return name, nil
	}
	if stat.Flags&unix.MNT_LOCAL == 0 {
		return name, nil
	}
	return "", nil
}
