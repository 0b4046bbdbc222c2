package vfs

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

const setOFD, getOFD = unix.F_OFD_SETLK, unix.F_OFD_GETLK

// hasOFD is false on kernels before 3.15, and on some that only imitate Linux.
var hasOFD = probeOFD()

func probeOFD() bool {
	fd, err := unix.Open("/dev/null", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return true // a bare root folder says nothing of the kernel
	}
	defer unix.Close(fd)
	return unix.FcntlFlock(uintptr(fd), getOFD, wholeFile.flock(unix.F_RDLCK)) != unix.EINVAL
}

func reopenWritable(fd int32) (int32, error) {
	opened, err := unix.Open("/proc/self/fd/"+strconv.Itoa(int(fd)), unix.O_RDWR|unix.O_CLOEXEC, 0)
	return int32(opened), err
}

// An access control list is an extended attribute: a version, and then entries in the order of their tags.
const (
	aclAttribute = "system.posix_acl_access"
	aclVersion   = 2
	noID         = ^uint32(0)

	tagOwner, tagUser, tagOwningGroup, tagGroup, tagMask, tagOthers = 1, 2, 4, 8, 16, 32
)

type aclEntry struct {
	Tag, Permissions uint16
	ID               uint32
}

// grantAccess names the database's owner and group in a file's access control list, as far as the
// filesystem has those. The owner need not be in the group, and only root can give a file away.
func grantAccess(fd int, database *unix.Stat_t, databasePath string) {
	owner, group, others := uint16(database.Mode>>6&7), uint16(database.Mode>>3&7), uint16(database.Mode&7)
	entries := []aclEntry{{tagOwner, owner, noID}, {tagOwningGroup, group, noID}, {tagOthers, others, noID}}
	stored := make([]byte, 4096)
	if size, err := unix.Getxattr(databasePath, aclAttribute, stored); err == nil && size > 4 {
		entries = make([]aclEntry, (size-4)/binary.Size(aclEntry{}))
		_, _ = binary.Decode(stored[4:size], binary.LittleEndian, entries)
	}
	at := slices.IndexFunc(entries, func(e aclEntry) bool { return e.Tag == tagOwningGroup })
	named := []aclEntry{{tagUser, owner, database.Uid}, {tagGroup, entries[at].Permissions, database.Gid}, {tagMask, group, noID}}
	entries[at].Permissions = others // the file's own group may be another
	entries = append(named, entries...)
	slices.SortStableFunc(entries, func(a, b aclEntry) int { return cmp.Or(cmp.Compare(a.Tag, b.Tag), cmp.Compare(a.ID, b.ID)) })
	entries = slices.CompactFunc(entries, func(a, b aclEntry) bool { return a.Tag == b.Tag && a.ID == b.ID })
	encoded, _ := binary.Append(binary.LittleEndian.AppendUint32(nil, aclVersion), binary.LittleEndian, entries)
	_ = unix.Fsetxattr(fd, aclAttribute, encoded, 0)
}
