package sqlitedb

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// networkFilesystem names the filesystem of path if it is remote or a virtual machine's shared folder.
func networkFilesystem(path string) (string, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(path, &stat); err != nil {
		return "", err
	}
	if uint32(stat.Type) != unix.FUSE_SUPER_MAGIC {
		return remoteMagic[uint32(stat.Type)], nil
	}
	// Local and remote FUSE filesystems share one magic number. The mount table tells them apart.
	var file unix.Stat_t
	if err := unix.Stat(path, &file); err != nil {
		return "", err
	}
	mounts, err := os.ReadFile("/proc/self/mountinfo")
	device := uint64(file.Dev) //nolint:unconvert // narrower on some architectures
	return remoteFUSE(string(mounts), fmt.Sprintf("%d:%d", unix.Major(device), unix.Minor(device))), err
}

var remoteMagic = map[uint32]string{
	unix.NFS_SUPER_MAGIC:   "nfs",
	unix.SMB_SUPER_MAGIC:   "smb",
	unix.SMB2_SUPER_MAGIC:  "smb2",
	unix.CIFS_SUPER_MAGIC:  "cifs",
	unix.V9FS_MAGIC:        "9p",
	unix.CEPH_SUPER_MAGIC:  "ceph",
	unix.AFS_SUPER_MAGIC:   "afs",
	unix.AFS_FS_MAGIC:      "afs",
	unix.CODA_SUPER_MAGIC:  "coda",
	unix.NCP_SUPER_MAGIC:   "ncp",
	unix.OCFS2_SUPER_MAGIC: "ocfs2",
	0x01161970:             "gfs2",
	0x0bd00bd0:             "lustre",
	0x47504653:             "gpfs",
	0x19830326:             "beegfs",
	0x786f4256:             "vboxsf",
	0xbacbacbc:             "vmhgfs",
	0x7c7c6673:             "prl_fs",
	0x6a656a63:             "fakeowner", // Docker Desktop's layer over a folder of the host
}

var remoteFUSETypes = []string{
	"virtiofs", "grpcfuse", "osxfs", "vmhgfs-fuse", "prl_fsd", "sshfs", "rclone", "s3fs", "gcsfuse", "goofys",
	"mountpoint-s3", "blobfuse", "blobfuse2", "glusterfs", "ceph-fuse", "juicefs", "seaweedfs", "mfs", "davfs",
	"curlftpfs", "gvfsd-fuse", "smbnetfs",
}

// remoteFUSE finds a device ("major:minor") in the text of mountinfo, and names it if it is remote.
func remoteFUSE(mounts, device string) string {
	for line := range strings.Lines(mounts) {
		mount, filesystem, _ := strings.Cut(line, " - ")
		if fields := strings.Fields(mount); len(fields) < 3 || fields[2] != device {
			continue
		}
		for _, name := range strings.Fields(filesystem) { // the type, or the source where the type is plain "fuse"
			name = strings.TrimPrefix(name, "fuse.")
			if slices.Contains(remoteFUSETypes, name) {
				return name
			}
		}
	}
	return ""
}
