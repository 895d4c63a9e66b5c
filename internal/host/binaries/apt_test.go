package binaries

import (
	"context"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/internal/await"
	"github.com/kuberefit/kuberefit/pkg/version"
)

const (
	aptSourceFile = "/etc/apt/sources.list.d/kubernetes.list"
	// A maintainer script writes its session's number to <gate>.reached and waits for as long as <gate> exists.
	gateScript = "#!/bin/sh\ngate=/run/gate-$DPKG_MAINTSCRIPT_NAME\n" +
		"while [ -e $gate ]; do cut -d' ' -f6 /proc/$$/stat >$gate.tmp; mv $gate.tmp $gate.reached; sleep 0.1; done\n"
)

var aptTools = []string{"apt-get", "dpkg-deb", "apt-ftparchive"}

func debRepository(minor string) string { return "/core:/stable:/v" + minor + "/deb/" }

func buildDeb(t *testing.T, minor, name, fullVersion, relations string) {
	tree := t.TempDir()
	upstream, _, _ := strings.Cut(fullVersion, "-")
	writeFile(t, tree+"/DEBIAN/control", fmt.Sprintf("Package: %s\nVersion: %s\nArchitecture: all\nMaintainer: Test <test@example.invalid>\nDescription: test\n%s", name, fullVersion, relations))
	writeFile(t, tree+"/DEBIAN/conffiles", "/etc/default/"+name+"\n")
	writeBinary(t, tree+"/DEBIAN/preinst", gateScript)
	writeBinary(t, tree+"/DEBIAN/postinst", gateScript)
	writeFile(t, tree+"/etc/default/"+name, fullVersion)
	writeBinary(t, tree+"/usr/bin/"+name, fakeBinary(name, upstream))
	shell(t, fmt.Sprintf("mkdir -p %[1]s; cd %[1]s; dpkg-deb -Zgzip --build %s .; apt-ftparchive packages . >Packages; rm -f Release; apt-ftparchive release . >/tmp/Release; mv /tmp/Release .", webRoot+debRepository(minor), tree))
}

// aptNode installs and holds kubeadm and kubelet 1.33.4, from a source that names only that minor.
func aptNode(t *testing.T) (server *httptest.Server, kubeadm, kubelet Binary) {
	buildDeb(t, "1.33", "kubelet", "1.33.4-1.1", "")
	buildDeb(t, "1.33", "kubeadm", "1.33.4-1.1", "Depends: kubelet, cri-tools\n")
	buildDeb(t, "1.33", "cri-tools", "1.33.0-1.1", "")
	for _, release := range []string{"1.34.3-1.1", "1.34.3-2.1", "1.34.30-1.1"} {
		buildDeb(t, "1.34", "kubeadm", release, "Depends: kubelet, cri-tools (>= 1.34.0)\n")
	}
	buildDeb(t, "1.34", "kubelet", "1.34.3-1.1", "Depends: new-helper\n")
	buildDeb(t, "1.34", "cri-tools", "1.34.0-1.1", "")
	buildDeb(t, "1.34", "new-helper", "1:2.0-1", "")
	server = serveWebRoot(t)
	writeFile(t, aptSourceFile, "deb [trusted=yes] "+server.URL+debRepository("1.33")+" /\n")
	shell(t, "apt-get update; apt-get install -y kubeadm; apt-mark hold kubeadm kubelet")
	binaries := inspectAll(t, "kubeadm", "kubelet")
	return server, binaries[0], binaries[1]
}

func dpkgState(t *testing.T, pkg string) string {
	return shell(t, "dpkg-query --show --showformat '${Version} ${Status}' "+pkg)
}

func awaitFile(t *testing.T, path string) string {
	require.NoError(t, await.Until(t.Context(), 2*time.Minute, path, func(context.Context) error {
		_, err := os.Stat(path)
		return err
	}))
	return strings.TrimSpace(readFile(t, path))
}

func TestAptUpgradesOnePackageAtATime(t *testing.T) {
	sandboxed(t, aptTools, func(t *testing.T) {
		server, kubeadm, kubelet := aptNode(t)
		assert.Equal(t, Binary{Name: "kubeadm", Path: "/usr/bin/kubeadm", Version: version.MustParse("1.33.4"), Manager: "dpkg", Package: "kubeadm"}, kubeadm)
		assertNewestPackage(t, kubeadm)
		writeFile(t, "/etc/default/kubelet", "edited")
		writeFile(t, "/etc/apt/sources.list", "deb "+server.URL+"/broken stable main\n")
		writeFile(t, "/etc/apt/apt.conf.d/stamp", `APT::Update::Pre-Invoke {"touch /var/stamp";}; APT::Update::Post-Invoke {"touch /var/stamp";};`)
		source := Source{Version: wanted}
		require.ErrorContains(t, Install(t.Context(), stagingDir, source, kubeadm), "kubeadm is not staged")

		before := writesOutsideStaging(t)
		assert.True(t, mustStage(t, source, kubeadm, kubelet))
		assert.Equal(t, before, writesOutsideStaging(t))

		shell(t, "rm "+stagingDir+"/*/apt/archives/new-helper*")
		assert.True(t, mustStage(t, source, kubeadm, kubelet), "a lost dependency is fetched again")
		server.Close()
		assert.False(t, mustStage(t, source, kubeadm, kubelet))

		require.NoError(t, Install(t.Context(), stagingDir, source, kubeadm))
		assert.Equal(t, "1.34.3-2.1 hold ok installed", dpkgState(t, "kubeadm"))
		assert.Equal(t, "1.33.4-1.1 hold ok installed", dpkgState(t, "kubelet"))
		assert.Equal(t, "1.34.0-1.1 install ok installed", dpkgState(t, "cri-tools"))
		assert.Equal(t, "deb [trusted=yes] "+server.URL+debRepository("1.34")+" /\n", readFile(t, aptSourceFile))

		require.NoError(t, Install(t.Context(), stagingDir, source, kubeadm, kubelet))
		assert.Equal(t, "1.34.3-1.1 hold ok installed", dpkgState(t, "kubelet"))
		assert.Equal(t, "edited", readFile(t, "/etc/default/kubelet"))
		assert.Contains(t, shell(t, "apt-mark showauto"), "new-helper")

		before = writesOutsideStaging(t)
		require.NoError(t, os.RemoveAll(stagingDir))
		assert.False(t, mustStage(t, source, kubeadm, kubelet))
		require.NoError(t, Install(t.Context(), stagingDir, source, kubeadm, kubelet))
		assert.Equal(t, before, writesOutsideStaging(t))
	})
}

func TestAptKubeletFirstFromADeb822SourceOnDisk(t *testing.T) {
	sandboxed(t, aptTools, func(t *testing.T) {
		_, _, kubelet := aptNode(t)
		stanza := func(minor string) string {
			return "Types: deb\nURIs: file:" + webRoot + debRepository(minor) + "\nSuites: /\nTrusted: yes\n"
		}
		shell(t, "rm "+aptSourceFile+"; apt-mark unhold kubelet")
		path := writeFile(t, "/etc/apt/sources.list.d/kubernetes.sources", stanza("1.33"))
		source := Source{Version: wanted}
		mustStage(t, source, kubelet)
		require.NoError(t, Install(t.Context(), stagingDir, source, kubelet))
		assert.Equal(t, "1.34.3-1.1 install ok installed", dpkgState(t, "kubelet"))
		assert.Equal(t, "1.33.4-1.1 hold ok installed", dpkgState(t, "kubeadm"))
		assert.Equal(t, stanza("1.34"), readFile(t, path))

		writeBinary(t, kubelet.Path, fakeBinary("kubelet", "1.33.9"))
		require.NoError(t, Install(t.Context(), stagingDir, source, kubelet))
		assert.Equal(t, newKubelet, readFile(t, kubelet.Path), "a program replaced by hand is reinstalled")
	})
}

func TestAptRefusesAtStaging(t *testing.T) {
	sandboxed(t, aptTools, func(t *testing.T) {
		server, kubeadm, _ := aptNode(t)
		buildDeb(t, "1.34", "kubeadm", "1.34.5-1.1", "Depends: kubelet (>= 1.34)\n")
		buildDeb(t, "1.34", "kubeadm", "1.34.6-1.1", "Conflicts: cri-tools\n")
		stage := func(release string) error {
			_, _, err := Stage(t.Context(), stagingDir, Source{Version: version.MustParse(release)}, kubeadm)
			return err
		}
		assert.ErrorContains(t, stage("1.34.4"), "only at 1.34.30-1.1")
		assert.ErrorContains(t, stage("1.34.5"), "kubelet")
		assert.ErrorContains(t, stage("1.34.6"), "remove is disabled")
		shell(t, "apt-mark unhold kubelet; apt-mark hold cri-tools")
		assert.ErrorContains(t, stage("1.34.5"), "would change the package kubelet too")
		assert.ErrorContains(t, stage("1.34.3"), "cri-tools")

		writeFile(t, aptSourceFile, "deb "+strings.Replace(server.URL, "://", "://user:hunter2@", 1)+debRepository("1.33")+" /\n")
		require.NoError(t, os.RemoveAll(stagingDir))
		err := stage("1.34.3")
		require.ErrorContains(t, err, "is not signed")
		assert.NotContains(t, err.Error(), "hunter2")
	})
}

func TestAptUsesTheProxy(t *testing.T) {
	sandboxed(t, aptTools, func(t *testing.T) {
		server, kubeadm, _ := aptNode(t)
		writeFile(t, aptSourceFile, "deb [trusted=yes] http://mirror.invalid"+debRepository("1.33")+" /\n")
		source := Source{Version: wanted}
		source.Proxy.HTTP = server.URL
		assert.True(t, mustStage(t, source, kubeadm))
	})
}

func TestDpkgOwnership(t *testing.T) {
	sandboxed(t, aptTools, func(t *testing.T) {
		_, kubeadm, kubelet := aptNode(t)
		owner := func(path string) string {
			binary, err := Inspect(t.Context(), "kubeadm", path)
			require.NoError(t, err)
			return binary.Package
		}
		require.NoError(t, os.Symlink(kubeadm.Path, "/tmp/link"))
		assert.Equal(t, "kubeadm", owner("/tmp/link"))

		shell(t, "ln -s usr/merged /merged; mkdir /usr/merged; cp /usr/bin/kubeadm /usr/merged; echo /merged/kubeadm >>/var/lib/dpkg/info/kubeadm.list")
		assert.Equal(t, "kubeadm", owner("/usr/merged/kubeadm"))

		shell(t, "dpkg-divert --local --rename --add /usr/bin/kubeadm; cp /usr/bin/kubeadm.distrib /usr/bin/kubeadm")
		assert.Empty(t, owner(kubeadm.Path))

		source, _ := serve(t, release(newKubelet))
		kubelet.Manager = ""
		mustStage(t, source, kubelet)
		assert.ErrorContains(t, Install(t.Context(), stagingDir, source, kubelet), "belongs to the dpkg package kubelet")
	})
}

func TestAptWaitsForAnotherPackageManager(t *testing.T) {
	sandboxed(t, aptTools, func(t *testing.T) {
		_, kubeadm, _ := aptNode(t)
		source := Source{Version: wanted}
		gate := writeFile(t, "/run/gate-postinst", "")
		other := exec.Command("apt-get", "install", "-y", "--reinstall", "cri-tools")
		require.NoError(t, other.Start())
		awaitFile(t, gate+".reached")
		mustStage(t, source, kubeadm)

		impatient, cancel := context.WithTimeout(t.Context(), 3*time.Second)
		defer cancel()
		_, err := lockDpkg(impatient, area{root: stagingDir})
		require.ErrorContains(t, err, "another package manager holds")

		done := make(chan error)
		go func() { done <- Install(t.Context(), stagingDir, source, kubeadm) }()
		require.NoError(t, os.Remove(gate))
		require.NoError(t, other.Wait())
		require.NoError(t, <-done)
	})
}

// interruptInstall kills a process that is installing the kubelet, inside one of the package's scripts.
// It returns the session that the package manager still runs in.
func interruptInstall(t *testing.T, gate string) (session int) {
	_, _, kubelet := aptNode(t)
	shell(t, "dpkg --install "+webRoot+debRepository("1.34")+"new-helper*")
	mustStage(t, Source{Version: wanted}, kubelet)
	writeFile(t, gate, "")
	installer := exec.Command("/proc/self/exe", installKubeletArgument)
	require.NoError(t, installer.Start())
	session, err := strconv.Atoi(awaitFile(t, gate+".reached"))
	require.NoError(t, err)
	require.NoError(t, installer.Process.Kill())
	require.Error(t, installer.Wait())
	return session
}

const installKubeletArgument = "install-kubelet"

var packagedKubelet = Binary{Name: "kubelet", Path: "/usr/bin/kubelet", Manager: "dpkg", Package: "kubelet"}

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == installKubeletArgument && os.Getenv(sandboxVariable) != "" {
		fmt.Println(Install(context.Background(), stagingDir, Source{Version: wanted}, packagedKubelet))
		return
	}
	m.Run()
}

func TestAptFinishesAndKeepsHoldsWhenItsCallerIsKilled(t *testing.T) {
	sandboxed(t, aptTools, func(t *testing.T) {
		interruptInstall(t, "/run/gate-postinst")
		require.NoError(t, os.Remove("/run/gate-postinst"))
		database, err := lockDpkg(t.Context(), area{root: stagingDir})
		require.NoError(t, err)
		defer database.unlock()
		assert.Equal(t, "1.34.3-1.1 hold ok installed", dpkgState(t, "kubelet"))
	})
}

func TestAptRecoversFromAPowerCutWhileUnpacking(t *testing.T) {
	sandboxed(t, aptTools, func(t *testing.T) { testPowerCut(t, "/run/gate-preinst", "half-installed") })
}

func TestAptRecoversFromAPowerCutWhileConfiguring(t *testing.T) {
	sandboxed(t, aptTools, func(t *testing.T) { testPowerCut(t, "/run/gate-postinst", "half-configured") })
}

func testPowerCut(t *testing.T, gate, leftAs string) {
	session := interruptInstall(t, gate)
	require.Greater(t, session, 1)
	require.NoError(t, syscall.Kill(-session, syscall.SIGKILL))
	require.NoError(t, os.Remove(gate))
	require.Contains(t, dpkgState(t, "kubelet"), leftAs)

	source := Source{Version: wanted}
	mustStage(t, source, packagedKubelet)
	require.NoError(t, Install(t.Context(), stagingDir, source, packagedKubelet))
	assert.Equal(t, "1.34.3-1.1 hold ok installed", dpkgState(t, "kubelet"))
	assert.Empty(t, shell(t, "dpkg --audit kubelet"))
}
