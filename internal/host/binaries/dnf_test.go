package binaries

import (
	"fmt"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/pkg/version"
)

const (
	repoFile    = "/etc/yum.repos.d/kubernetes.repo"
	versionLock = "/etc/dnf/plugins/versionlock.list"
)

var dnfTools = []string{"dnf", "rpm", "rpmbuild", "rpmsign", "createrepo_c", "gpg"}

func rpmRepository(minor string) string { return "/core:/stable:/v" + minor + "/rpm/" }

func buildRPM(t *testing.T, minor, name, release, relations string) {
	tree, repository := t.TempDir(), webRoot+rpmRepository(minor)
	writeFile(t, tree+"/files/etc/sysconfig/"+name, release)
	writeBinary(t, tree+"/files/usr/bin/"+name, fakeBinary(name, release))
	writeFile(t, tree+"/spec", fmt.Sprintf(`Name: %[1]s
Version: %s
Release: 150500.1.1
Summary: test
License: none
BuildArch: noarch
AutoReqProv: no
%s
%%description
%%install
cp -a %s/files/. %%{buildroot}
%%files
%%config(noreplace) /etc/sysconfig/%[1]s
/usr/bin/%[1]s
`, name, release, relations, tree))
	shell(t, fmt.Sprintf(`cd %s; rpmbuild -bb --define "_rpmdir $PWD" --define '__os_install_post %%{nil}' spec
		rpmsign --addsign --define '_gpg_name test' --define '__gpg /usr/bin/gpg' noarch/*.rpm
		mkdir -p %[2]s; mv noarch/*.rpm %[2]s; createrepo_c %[2]s`, tree, repository))
}

// dnfNode installs kubeadm and kubelet 1.33.4 from a signed repository, and holds them in all three usual ways.
func dnfNode(t *testing.T) (server *httptest.Server, kubeadm, kubelet Binary) {
	writeFile(t, "/root/.rpmmacros", "%_dbpath /var/lib/rpm-test\n")
	writeFile(t, "/etc/dnf/vars/releasever", "9")
	writeFile(t, "/etc/dnf/plugins/versionlock.conf", "[main]\nenabled=1\nlocklist="+versionLock+"\n")
	writeFile(t, "/etc/dnf/dnf.conf", "[main]\n")
	writeFile(t, versionLock, "")
	shell(t, "mkdir -p "+webRoot+"; gpg --batch --passphrase '' --quick-generate-key test rsa2048 sign; gpg --armor --export >"+webRoot+"/key")
	buildRPM(t, "1.33", "kubelet", "1.33.4", "")
	buildRPM(t, "1.33", "kubeadm", "1.33.4", "Requires: kubelet, cri-tools")
	buildRPM(t, "1.33", "cri-tools", "1.33.0", "")
	buildRPM(t, "1.34", "kubeadm", "1.34.3", "Requires: kubelet, cri-tools >= 1.34.0")
	buildRPM(t, "1.34", "kubeadm", "1.34.30", "Requires: kubelet >= 1.34")
	buildRPM(t, "1.34", "kubelet", "1.34.3", "Requires: cri-tools >= 1.34.0")
	buildRPM(t, "1.34", "cri-tools", "1.34.0", "")
	server = serveWebRoot(t)
	repository := "[kubernetes]\nbaseurl=" + server.URL + rpmRepository("1.33") + "\ngpgcheck=1\ngpgkey=" + server.URL + "/key\n"
	writeFile(t, repoFile, repository)
	shell(t, "dnf install -y kubeadm; dnf versionlock add kubeadm kubelet")
	writeFile(t, repoFile, repository+"enabled=0\nexclude=kubelet kubeadm cri-tools\n")
	writeFile(t, "/etc/dnf/dnf.conf", "[main]\nexclude=kube*\n")
	writeFile(t, "/etc/dnf/repos.override.d/99-config_manager.repo", "[kubernetes]\nenabled=0\n") // Only dnf 5 reads it.
	binaries := inspectAll(t, "kubeadm", "kubelet")
	return server, binaries[0], binaries[1]
}

func versionLocks(t *testing.T) string {
	return shell(t, "cat "+versionLock+" /etc/dnf/versionlock.toml || true")
}

func rpmVersions(t *testing.T) string {
	return shell(t, "rpm --query --queryformat '%{VERSION} ' kubeadm kubelet cri-tools")
}

func TestDnfUpgradesOnePackageAtATime(t *testing.T) {
	withEachDnf(t, func(t *testing.T) {
		server, kubeadm, kubelet := dnfNode(t)
		assert.Equal(t, Binary{Name: "kubeadm", Path: "/usr/bin/kubeadm", Version: version.MustParse("1.33.4"), Manager: "rpm", Package: "kubeadm"}, kubeadm)
		loose, err := Inspect(t.Context(), "kubelet", writeBinary(t, "/tmp/kubelet", newKubelet))
		require.NoError(t, err)
		assert.Empty(t, loose.Manager)
		assertNewestPackage(t, kubeadm)
		writeFile(t, "/etc/sysconfig/kubelet", "edited")
		writeFile(t, "/etc/yum.repos.d/broken.repo", "[broken]\nbaseurl="+server.URL+"/broken\nskip_if_unavailable=0\n")
		repository, locks := readFile(t, repoFile), versionLocks(t)
		require.Contains(t, locks, "1.33.4")
		source := Source{Version: wanted}

		before := writesOutsideStaging(t)
		assert.True(t, mustStage(t, source, kubeadm, kubelet))
		assert.Equal(t, before, writesOutsideStaging(t))
		server.Close()
		assert.False(t, mustStage(t, source, kubeadm, kubelet))

		require.NoError(t, Install(t.Context(), stagingDir, source, kubeadm))
		assert.Equal(t, "1.34.3 1.33.4 1.34.0", rpmVersions(t))
		assert.Equal(t, strings.ReplaceAll(repository, "v1.33", "v1.34"), readFile(t, repoFile))

		buildRPM(t, "1.34", "cri-tools", "1.34.1", "")
		shell(t, "rpm --upgrade "+webRoot+rpmRepository("1.34")+"cri-tools-1.34.1*")
		require.NoError(t, Install(t.Context(), stagingDir, source, kubeadm, kubelet))
		assert.Equal(t, "1.34.3 1.34.3 1.34.1", rpmVersions(t))
		assert.Equal(t, "edited", readFile(t, "/etc/sysconfig/kubelet"))
		assert.Equal(t, locks, versionLocks(t))

		writeBinary(t, kubelet.Path, fakeBinary("kubelet", "1.33.9"))
		require.NoError(t, Install(t.Context(), stagingDir, source, kubelet))
		assert.Equal(t, newKubelet, readFile(t, kubelet.Path), "a program replaced by hand is reinstalled")
	})
}

func TestDnfRefusesAtStaging(t *testing.T) {
	withEachDnf(t, func(t *testing.T) {
		_, kubeadm, _ := dnfNode(t)
		stage := func(release string) error {
			_, _, err := Stage(t.Context(), stagingDir, Source{Version: version.MustParse(release)}, kubeadm)
			return err
		}
		assert.Regexp(t, "(Unable to find a match|No match for argument): kubeadm-1.34.4", stage("1.34.4"))
		assert.ErrorContains(t, stage("1.34.30"), "would change the package kubelet too")

		shell(t, "rpm --erase --allmatches gpg-pubkey")
		assert.Regexp(t, "GPG|PGP", stage("1.34.3"))
		assert.NotContains(t, shell(t, "rpm --query --all"), "gpg-pubkey")

		writeFile(t, repoFile, "[kubernetes]\ngpgcheck=0\nbaseurl=file://"+webRoot+rpmRepository("1.33")+"\n")
		require.NoError(t, os.RemoveAll(stagingDir))
		assert.NoError(t, stage("1.34.3"), "a repository on disk that asks for no signature")
	})
}
