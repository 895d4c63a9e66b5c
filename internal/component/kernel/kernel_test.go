package kernel

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/internal/desired/inventory"
)

// fakeKernel is a directory, with a fake modprobe that knows the modules whose names begin with ip_vs.
func fakeKernel(t *testing.T, files map[string]string) Kernel {
	root := t.TempDir()
	files["proc/sys/net/ipv4/ip_local_port_range"] = "32768\t60999\n"
	files["modprobe"] = "#!/bin/sh\ncase $3 in ip_vs*) ;; *) exit 1 ;; esac\n[ $1 = --dry-run ] || echo \"$@\" >$0.log\n"
	for name, text := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(root, name), []byte(text), 0o755))
	}
	return Kernel{root, filepath.Join(root, "modprobe"), func(string) error { return nil }}
}

func TestReservedPorts(t *testing.T) {
	for _, c := range []struct{ reserved, nodePorts, want string }{
		{"", "30000-31999", ""},
		{"", "30000-40000", "30000-40000"},
		{"30000-32767", "30000-32767", ""},
		{"80,30000-32767", "30000-31999", "80,30000-31999"},
		{"20000-40000", "30000-32767", ""},
		{"30000-32767", "", ""},
	} {
		k := fakeKernel(t, map[string]string{reservedPath: c.reserved + "\n", "etc/sysctl.conf": "# ours\r\nnet.ipv4.ip_local_reserved_ports = 1\r\nother=1\r\n"})
		changes := k.Observe(t.Context(), inventory.Kernel{NodePorts: c.nodePorts}).ReservedPorts
		if c.want == "" {
			assert.Empty(t, changes, c)
			continue
		}
		require.Len(t, changes, 1, c)
		require.NoError(t, k.ReservePorts(changes[0].After, c.nodePorts))
		assert.Equal(t, c.want, k.read(reservedPath))
		assert.Equal(t, "# ours\r\nnet.ipv4.ip_local_reserved_ports = "+c.want+"\r\nother=1", k.read("etc/sysctl.conf"))
		assert.Empty(t, k.Observe(t.Context(), inventory.Kernel{NodePorts: c.nodePorts}).ReservedPorts)
		assert.NotContains(t, k.Observe(t.Context(), inventory.Kernel{NodePorts: "50000-50100"}).ReservedPorts[0].After, c.nodePorts, "an earlier range of ours is let go")
	}
}

func TestModules(t *testing.T) {
	k, wanted := fakeKernel(t, map[string]string{}), inventory.Kernel{ProxyMode: "ipvs", Modules: []string{"ip_vs", "ip_vs_rr", "absent"}}
	observed := k.Observe(t.Context(), wanted)
	assert.Len(t, observed.Modules, 2)
	assert.Equal(t, []string{"absent"}, observed.Lacks)
	assert.Empty(t, k.read("modprobe.log"))

	require.NoError(t, k.LoadModules(t.Context(), wanted.Modules[:2]))
	assert.Equal(t, "--all -- ip_vs ip_vs_rr", k.read("modprobe.log"))
	assert.Equal(t, "ip_vs\nip_vs_rr", k.read(ownModules))
	assert.Empty(t, k.Observe(t.Context(), wanted).Modules)
	assert.Empty(t, fakeKernel(t, map[string]string{"proc/net/ip_vs": "built in"}).Observe(t.Context(), wanted).Lacks)
}
