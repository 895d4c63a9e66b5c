package binaries

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAptUpgradesTheSystemAndNotKubernetes(t *testing.T) {
	sandboxed(t, aptTools, func(t *testing.T) {
		for _, name := range []string{"kubelet", "library", "frozen"} {
			buildDeb(t, "1.33", name, "1.33.4-1.1", "")
		}
		server := serveWebRoot(t)
		writeFile(t, aptSourceFile, "deb [trusted=yes] "+server.URL+debRepository("1.33")+" /\n")
		shell(t, "apt-get update; apt-get install -y kubelet library frozen; apt-mark hold frozen")
		for _, name := range []string{"kubelet", "library", "frozen"} {
			buildDeb(t, "1.33", name, "1.33.5-1.1", "")
		}
		system, before := System{Dir: stagingDir, Held: []string{"kubeadm", "kubelet"}}, writesOutsideStaging(t)
		require.NoError(t, system.Refresh(t.Context()))
		pending, err := system.Pending(t.Context())
		require.NoError(t, err)
		assert.Equal(t, "[library: 1.33.4-1.1 -> 1.33.5-1.1 [system_upgrade]]", fmt.Sprint(pending))
		require.NoError(t, system.Download(t.Context()))
		assert.Equal(t, before, writesOutsideStaging(t))

		server.Close()
		require.NoError(t, system.Upgrade(t.Context()))
		assert.Equal(t, []string{"1.33.4-1.1 install ok installed", "1.33.5-1.1 install ok installed", "1.33.4-1.1 hold ok installed"},
			[]string{dpkgState(t, "kubelet"), dpkgState(t, "library"), dpkgState(t, "frozen")})
		assert.ErrorContains(t, system.Refresh(t.Context()), "Failed to fetch")
	})
}

func TestDnfUpgradesTheSystemAndNotKubernetes(t *testing.T) {
	withEachDnf(t, func(t *testing.T) {
		server, _, _ := dnfNode(t)
		writeFile(t, repoFile, "[all]\nbaseurl="+server.URL+rpmRepository("1.34")+"\ngpgcheck=1\ngpgkey="+server.URL+"/key\n")
		writeFile(t, "/etc/dnf/dnf.conf", "[main]\n")
		shell(t, "dnf versionlock clear")
		system := System{Dir: stagingDir, Held: []string{"kubeadm", "kubelet"}}
		require.NoError(t, system.Refresh(t.Context()))
		pending, err := system.Pending(t.Context())
		require.NoError(t, err)
		assert.Equal(t, "[cri-tools: 1.33.0-150500.1.1 -> 1.34.0-150500.1.1 [system_upgrade]]", fmt.Sprint(pending))
		require.NoError(t, system.Download(t.Context()))
		assert.Equal(t, "1.33.4 1.33.4 1.33.0", rpmVersions(t))

		server.Close()
		require.NoError(t, system.Upgrade(t.Context()))
		assert.Equal(t, "1.33.4 1.33.4 1.34.0", rpmVersions(t))
	})
}
