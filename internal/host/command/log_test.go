package command

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEvidenceBeginsWithTheCause(t *testing.T) {
	for name, c := range map[string]struct{ log, want string }{
		"nothing":         {"\n", ""},
		"no known form":   {"a\nb\nc\nd\n", "d\nb\nc"},
		"a panic":         {"starting\npanic: bad entry\nframe\nframe\nframe failed\n", "panic: bad entry\nstarting"},
		"a usage text":    {"Error: unknown flag: --x\nUsage:\n--a\n--invalid-b\n", "Error: unknown flag: --x"},
		"a shutdown":      {"a\nE0101 dial failed\nE0101 \"command failed\" err=\"bad file\"\nE0101 closing failed", "E0101 \"command failed\" err=\"bad file\"\nE0101 dial failed\nE0101 closing failed"},
		"the latest exit": {"Error: earlier\nError: later\nbye", "Error: later\nError: earlier\nbye"},
		"etcd":            {`{"level":"fatal","msg":"no space"}` + "\n" + `{"level":"info"}`, `{"level":"fatal","msg":"no space"}` + "\n" + `{"level":"info"}`},
		"apt":             {"unmet dependencies:\n kubelet : Depends: cni\nE: broken packages", "kubelet : Depends: cni\nunmet dependencies:\nE: broken packages"},
		"kubeadm": {
			"error execution phase preflight: Some fatal errors occurred:\n\t[ERROR Swap]: it is on\nTo see the stack trace of this error execute with --v=5 or higher\n",
			"[ERROR Swap]: it is on\nerror execution phase preflight: Some fatal errors occurred:",
		},
	} {
		assert.Equal(t, c.want, Evidence(c.log, 3), name)
	}
}
