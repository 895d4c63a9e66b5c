package inventory

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kuberefit/kuberefit/internal/host/binaries"
	"github.com/kuberefit/kuberefit/pkg/version"
)

func TestChecksumsComeFromKubespraysTables(t *testing.T) {
	downloads := Downloads{
		KubeadmChecksums: ChecksumTable{runtime.GOARCH: {"v1.34.3": "aa", "v1.34.4": "0"}, "s390x": {"v1.34.3": "ff", "v1.34.5": "ff"}},
		KubeletChecksums: ChecksumTable{runtime.GOARCH: {"1.34.3": "sha256:bb", "1.34.4": "sha256:0"}},
		KubectlChecksums: ChecksumTable{runtime.GOARCH: {"1.34.3": "sha256:ff"}}, KubectlChecksum: "cc",
	}
	assert.Equal(t, map[string]string{"kubeadm": "aa", "kubelet": "sha256:bb", "kubectl": "cc"}, downloads.Source(version.MustParse("1.34.3")).Checksums)
	for _, lacking := range []string{"1.34.4", "1.34.5"} {
		assert.Equal(t, map[string]string{"kubeadm": "", "kubelet": "", "kubectl": "cc"}, downloads.Source(version.MustParse(lacking)).Checksums)
	}
}

func TestProxyVariablesRankAsInKubespray(t *testing.T) {
	downloads := Downloads{HTTPSProxy: "https", ProxyCertFile: "/ca.crt", AdditionalNoProxy: []string{"a"}, AdditionalNoProxyList: []string{"b"}}
	assert.Subset(t, downloads.proxy().AlsoDirect, []string{"a", "b", "localhost"})

	downloads.NoProxy = []string{"c", "d"}
	assert.Equal(t, binaries.Proxy{HTTPS: "https", NoProxy: "c,d", CertFile: "/ca.crt"}, downloads.proxy())

	downloads.ProxyEnv = map[string]string{"HTTPS_PROXY": "own", "no_proxy": "e", "SSL_CERT_FILE": "/own.crt"}
	assert.Equal(t, binaries.Proxy{HTTPS: "own", NoProxy: "e", CertFile: "/own.crt"}, downloads.proxy())
}
