//go:build shipping

package shipping

import (
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTarballNeedsNoGo(t *testing.T) {
	c := withTarball(t)
	assert.Contains(t, c.run("ansible", c.task("one")...), answered)

	shipped := readBuild(t, c.collection()+"/dist/linux-"+runtime.GOARCH+".json")
	assert.Equal(t, []string{c.cache("one") + "/" + shipped.SHA256}, glob(t, c.cache("one")+"/*"))
	assert.NoDirExists(t, c.path("home/kuberefit"), "nothing is built")
	assert.NoDirExists(t, c.collection()+"/tests")

	assert.Equal(t, 1, strings.Count(c.run("ansible", c.task("one", "-vvv")...), "> EXEC "), "a warm task is one command")
}

func TestGitInstallBuildsOnFirstUse(t *testing.T) {
	c := newController(t)
	// A repository of the working tree, so that changes are tested before they are committed.
	git := []string{"--git-dir", c.path("source.git"), "-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"}
	c.run("git", "init", "--bare", c.path("source.git"))
	c.run("git", append(git, "-C", checkout, "--work-tree", ".", "add", "--all")...)
	c.run("git", append(git, "-C", checkout, "--work-tree", ".", "commit", "--no-verify", "--message", "Snapshot")...)
	c.run("ansible-galaxy", "collection", "install", "git+file://"+c.path("source.git"))

	assert.Contains(t, c.fail("ansible", c.task("one")...), "Go is not on the controller's PATH")

	c.setenv("PATH="+os.Getenv("PATH"), "GOOS=windows", "GOAMD64=v4")
	output := c.run("ansible", c.task("all")...)
	assert.Equal(t, 2, strings.Count(output, answered))
	assert.Equal(t, 1, strings.Count(output, "Building the kuberefit.kubeadm modules"), "two hosts share one build")
	assert.NoDirExists(t, c.collection()+"/dist")

	built := glob(t, c.path("home/kuberefit/builds/*/*.json"))
	require.Len(t, built, 1)
	assert.Equal(t, readBuild(t, checkout+"/dist/linux-"+runtime.GOARCH+".json"), readBuild(t, built[0]), "the build is the same as the release's")
}

func TestBareBinariesRunFromALibraryFolder(t *testing.T) {
	c := newController(t)
	c.run("cp", "-R", checkout+"/dist/library/linux-"+runtime.GOARCH, c.path("library"))
	c.run("ansible-playbook", "--limit", "one", c.write("bare.yml", read(t, "testdata/bare.yml")))

	for arch, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		for _, module := range routedModules(t) {
			program, err := elf.Open(filepath.Join(checkout, "dist/library/linux-"+arch, module))
			require.NoError(t, err)
			assert.Equal(t, machine, program.Machine)
			assert.Nil(t, program.Section(".interp"), "the program must be static")
			require.NoError(t, program.Close())
		}
	}
}

func TestTheARMBinaryRunsUnderEmulation(t *testing.T) {
	c := newController(t)
	emulators := glob(t, filepath.Join(os.Getenv("KUBEREFIT_CACHE"), "tools/qemu-*/bin/qemu-execve-aarch64"))
	require.NotEmpty(t, emulators, "run `make tools`")
	manifest := c.write("kube-vip.yml", "kind: Pod\nspec:\n  containers: [{volumeMounts: [{name: k, mountPath: /etc/kubernetes/admin.conf}]}]\n  volumes: [{name: k, hostPath: {path: /old}}]\n")
	options := c.write("options.json", fmt.Sprintf(`{"_ansible_module_name": "kube_vip_kubeconfig", "first_control_plane": "yes", "kube_config_dir": %q, "kubelet_config": "/absent", "manifest": %q}`, c.dir, manifest))
	assert.Contains(t, c.run(emulators[0], checkout+"/dist/library/linux-arm64/kube_vip_kubeconfig", options), `"changed":true`)
	assert.Contains(t, read(t, manifest), c.dir+"/super-admin.conf")
}
