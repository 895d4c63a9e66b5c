package binaries

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/kuberefit/kuberefit/internal/kubetest"
)

const (
	sandboxVariable = "KUBEREFIT_TEST_SANDBOX"
	dnf5Variable    = "KUBEREFIT_DNF5_ROOT"
	toolPackages    = "apt-utils createrepo-c dnf dnf-plugins-core gnupg rpm"
	stagingDir      = "/var/cache/kuberefit-test"
	// webRoot is served over HTTP. writesDir shows every file written since the sandbox began.
	webRoot   = "/srv/kuberefit-test"
	writesDir = "/mnt/kuberefit-writes"
)

// sandboxed runs a test again in its own mount, network and PID namespaces, on a throwaway overlay of
// the root file system, where the real package managers can do as they like.
func sandboxed(t *testing.T, tools []string, test func(t *testing.T)) {
	sandboxedOn(t, "/", tools, test)
}

// withEachDnf runs a test with the machine's dnf 4, and on a root file system that has dnf 5, if one is named.
func withEachDnf(t *testing.T, test func(t *testing.T)) {
	t.Run("4", func(t *testing.T) { sandboxed(t, dnfTools, test) })
	t.Run("5", func(t *testing.T) {
		if os.Getenv(dnf5Variable) == "" {
			t.Skipf("%s is not set; see docs/development/lab.md", dnf5Variable)
		}
		sandboxedOn(t, os.Getenv(dnf5Variable), nil, func(t *testing.T) {
			shell(t, "ln -sf dnf5 /usr/bin/dnf") // As on Fedora.
			test(t)
		})
	})
}

func sandboxedOn(t *testing.T, lower string, tools []string, test func(t *testing.T)) {
	if scratch := os.Getenv(sandboxVariable); scratch != "" {
		enterSandbox(t, lower, scratch)
		test(t)
		return
	}
	kubetest.NeedRoot(t, toolPackages, tools...)
	child := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.run=^"+strings.ReplaceAll(t.Name(), "/", "$/^")+"$", "-test.v", "-test.timeout=10m")
	child.Env = []string{sandboxVariable + "=" + t.TempDir(), dnf5Variable + "=" + os.Getenv(dnf5Variable), "PATH=/usr/bin:/bin", "HOME=/root"}
	child.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWNET, Unshareflags: syscall.CLONE_NEWNS}
	output, err := child.CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.Contains(t, string(output), "--- PASS: "+t.Name())
}

func enterSandbox(t *testing.T, lower, scratch string) {
	require.Equal(t, 1, os.Getpid(), "%s is set outside a sandbox", sandboxVariable)
	mount := func(source, target, kind string, flags uintptr, options string) {
		require.NoError(t, os.MkdirAll(target, 0o755))
		require.NoError(t, unix.Mount(source, target, kind, flags, options), target)
	}
	root, upper, work := scratch+"/root", scratch+"/upper", scratch+"/work"
	mount("tmpfs", scratch, "tmpfs", 0, "")
	require.NoError(t, os.Mkdir(upper, 0o755))
	require.NoError(t, os.Mkdir(work, 0o755))
	mount("overlay", root, "overlay", 0, "lowerdir="+lower+",upperdir="+upper+",workdir="+work)
	mount("proc", root+"/proc", "proc", 0, "")
	mount("/dev", root+"/dev", "", unix.MS_BIND, "")
	mount(upper, root+writesDir, "", unix.MS_BIND, "")
	// The machine's own packages, sources and proxies must play no part.
	for _, dir := range []string{"/run", "/tmp", "/root"} {
		mount("tmpfs", root+dir, "tmpfs", 0, "")
	}
	require.NoError(t, unix.Chroot(root))
	require.NoError(t, os.Chdir("/"))
	for _, path := range []string{"/etc/apt/sources.list", "/etc/apt/sources.list.d", "/etc/apt/apt.conf", "/etc/apt/apt.conf.d", "/etc/yum.repos.d", "/var/lib/dpkg/updates", "/var/lib/dpkg/triggers"} {
		require.NoError(t, os.RemoveAll(path))
	}
	for _, dir := range []string{"/etc/apt/apt.conf.d", "/var/lib/dpkg/updates", "/var/lib/dpkg/triggers"} {
		require.NoError(t, os.MkdirAll(dir, 0o755))
	}
	writeFile(t, "/var/lib/dpkg/status", "")

	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	require.NoError(t, err)
	loopback, err := unix.NewIfreq("lo")
	require.NoError(t, err)
	loopback.SetUint16(unix.IFF_UP)
	require.NoError(t, unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, loopback))
}

func serveWebRoot(t *testing.T) *httptest.Server {
	server := httptest.NewServer(http.FileServer(http.Dir(webRoot)))
	t.Cleanup(server.Close)
	return server
}

func shell(t *testing.T, script string) string {
	t.Helper()
	output, err := tool("sh", "-ec", script).Run(t.Context())
	require.NoError(t, err)
	return strings.TrimSpace(output.Stdout)
}

// writesOutsideStaging identifies the present content of every other file that the sandbox has written.
func writesOutsideStaging(t *testing.T) map[string]string {
	sums := map[string]string{}
	for _, path := range filesUnder(t, writesDir) {
		// SQLite's readers write to its shared-memory index.
		if !strings.HasPrefix(path, stagingDir+"/") && !strings.HasSuffix(path, ".sqlite-shm") && isFile(writesDir+path) {
			sums[path] = sha256Of(readFile(t, writesDir+path))
		}
	}
	return sums
}

func isFile(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode().IsRegular()
}

func inspectAll(t *testing.T, names ...string) []Binary {
	t.Helper()
	binaries := make([]Binary, len(names))
	for i, name := range names {
		var err error
		binaries[i], err = Inspect(t.Context(), name, filepath.Join("/usr/bin", name))
		require.NoError(t, err)
	}
	return binaries
}

func mustStage(t *testing.T, source Source, binaries ...Binary) (changed bool) {
	t.Helper()
	paths, changed, err := Stage(t.Context(), stagingDir, source, binaries...)
	require.NoError(t, err)
	for _, binary := range binaries {
		require.NoError(t, expectVersion(t.Context(), binary.Name, paths[binary.Name], source.Version))
	}
	return changed
}
