//go:build shipping

// Package shipping installs the collection in each supported way, and runs it with real Ansible over
// the local connection. It needs the output of `make dist`.
package shipping

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const checkout = "../.."

// controller is an Ansible set-up that shares nothing with the user's, and has no Go on its PATH.
type controller struct {
	t   *testing.T
	dir string
	env []string
}

func newController(t *testing.T) *controller {
	t.Parallel()
	// Unlike t.TempDir, this can be opened to a become user.
	dir, err := os.MkdirTemp("", "shipping-")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(dir)) })
	require.NoError(t, os.Chmod(dir, 0o755))

	c := &controller{t: t, dir: dir}
	for _, variable := range os.Environ() {
		if !strings.HasPrefix(variable, "ANSIBLE_") {
			c.env = append(c.env, variable)
		}
	}
	c.setenv(
		"PATH="+c.pathWithoutGo(),
		"LC_ALL=C.UTF-8",
		"ANSIBLE_NOCOLOR=true",
		"ANSIBLE_CONFIG="+c.write("ansible.cfg", ""),
		"ANSIBLE_HOME="+c.path("home"),
		"ANSIBLE_COLLECTIONS_PATH="+c.path("collections"),
		"ANSIBLE_REMOTE_TMP="+c.path("host/tmp"),
		"ANSIBLE_ASYNC_DIR="+c.path("host/async"),
		"ANSIBLE_PIPELINING=true",
		"ANSIBLE_INVENTORY="+c.write("inventory.yml", fmt.Sprintf(`all:
  hosts:
    one: {refit_module_cache_dir: "{{ work }}/host/cache-one"}
    two: {refit_module_cache_dir: "{{ work }}/host/cache-two"}
  vars:
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    work: %q
`, dir)),
	)
	return c
}

// withTarball returns a controller that has the release installed.
func withTarball(t *testing.T) *controller {
	c := newController(t)
	version := regexp.MustCompile(`(?m)^version: (.*)`).FindStringSubmatch(read(t, checkout+"/galaxy.yml"))[1]
	tarball := checkout + "/dist/kuberefit-kubeadm-" + version + ".tar.gz"
	require.FileExists(t, tarball, "run `make dist`")
	c.run("ansible-galaxy", "collection", "install", tarball)
	return c
}

// pathWithoutGo links to every other program, since Go may share a directory with them.
func (c *controller) pathWithoutGo() string {
	links := c.path("bin")
	require.NoError(c.t, os.Mkdir(links, 0o755))
	ansible, err := exec.LookPath("ansible")
	require.NoError(c.t, err, "run `make test-shipping`")
	for _, dir := range []string{filepath.Dir(ansible), "/usr/bin", "/bin"} {
		for _, program := range glob(c.t, dir+"/*") {
			if name := filepath.Base(program); name != "go" {
				if err := os.Symlink(program, filepath.Join(links, name)); !os.IsExist(err) {
					require.NoError(c.t, err)
				}
			}
		}
	}
	return links
}

func (c *controller) setenv(variables ...string) { c.env = append(c.env, variables...) }

func (c *controller) path(name string) string { return filepath.Join(c.dir, name) }

func (c *controller) collection() string {
	return c.path("collections/ansible_collections/kuberefit/kubeadm")
}

// cache is the binary cache of an inventory host.
func (c *controller) cache(host string) string {
	return c.path(fmt.Sprintf("host/cache-%s/%d", host, os.Geteuid()))
}

func (c *controller) write(name, content string) string {
	path := c.path(name)
	require.NoError(c.t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(c.t, os.WriteFile(path, []byte(content), 0o755))
	return path
}

func (c *controller) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(c.t.Context(), program, args...)
	cmd.Env = c.env
	return cmd
}

func (c *controller) run(program string, args ...string) string {
	c.t.Helper()
	output, err := c.command(program, args...).CombinedOutput()
	require.NoError(c.t, err, "%s", output)
	return string(output)
}

func (c *controller) fail(program string, args ...string) string {
	c.t.Helper()
	output, err := c.command(program, args...).CombinedOutput()
	require.Error(c.t, err, "%s", output)
	return string(output)
}

// task returns the arguments with which ansible runs a module that only reads, and that answers "admin.conf".
func (c *controller) task(hosts string, args ...string) []string {
	options := "kube_config_dir={{ work }} kubelet_config={{ work }}/absent"
	return append([]string{hosts, "-m", "kuberefit.kubeadm.kube_vip_kubeconfig", "-a", options}, args...)
}

const answered = `"admin_conf": "admin.conf"`

type build struct{ SHA256 string }

func readBuild(t *testing.T, manifest string) (b build) {
	require.NoError(t, json.Unmarshal([]byte(read(t, manifest)), &b))
	return b
}

func read(t *testing.T, path string) string {
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

func glob(t *testing.T, pattern string) []string {
	paths, err := filepath.Glob(pattern)
	require.NoError(t, err)
	return paths
}

func needRoot(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("needs root")
	}
}
