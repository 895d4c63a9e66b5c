package hostfs

import (
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// aclFor lets one more user read, in the kernel's encoding.
func aclFor(user uint32) []byte {
	const owner, named, group, limit, others, nobody = 0x01, 0x02, 0x04, 0x10, 0x20, ^uint32(0)
	acl := binary.LittleEndian.AppendUint32(nil, 2)
	for _, entry := range [][3]uint32{{owner, 6, nobody}, {named, 4, user}, {group, 0, nobody}, {limit, 4, nobody}, {others, 0, nobody}} {
		acl = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(acl, entry[0]|entry[1]<<16), entry[2])
	}
	return acl
}

func TestWriteKeepsExtendedAttributes(t *testing.T) {
	for name, value := range map[string][]byte{
		"user.note": []byte("kept"), "user.empty": {}, "security.selinux": []byte("system_u:object_r:kubernetes_file_t:s0\x00"), "system.posix_acl_access": aclFor(0),
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			file := filepath.Join(dir, "file")
			require.NoError(t, os.WriteFile(file, []byte("one"), 0o600))
			if err := errors.Join(unix.Setxattr(file, name, value, 0), unix.Setxattr(dir, "system.posix_acl_default", aclFor(1), 0)); err != nil {
				t.Skipf("this user or file system cannot set it: %v", err)
			}
			before, err := attributes(file)
			require.NoError(t, err)
			require.Equal(t, value, before[name])

			require.NoError(t, Write(file, []byte("two"), 0o600))
			after, err := attributes(file)
			require.NoError(t, err)
			assert.Equal(t, before, after, "nothing is lost, and the directory's default ACL is not gained")
		})
	}
}
