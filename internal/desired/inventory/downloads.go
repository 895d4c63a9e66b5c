package inventory

import (
	"cmp"
	"runtime"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/internal/host/binaries"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// Downloads are the variables that say where binaries and images come from.
type Downloads struct {
	DownloadBase    string `json:"dl_k8s_io_url"`
	KubeadmURL      string `json:"kubeadm_download_url"`
	KubeletURL      string `json:"kubelet_download_url"`
	KubectlURL      string `json:"kubectl_download_url"`
	LocalReleaseDir string `json:"local_release_dir"`
	SkipDownloads   bool   `json:"skip_downloads"`
	ValidateCerts   bool   `json:"download_validate_certs"`
	PullImages      bool   `json:"download_container"`

	RunOnce    bool   `json:"download_run_once"`
	Localhost  bool   `json:"download_localhost"`
	ForceCache bool   `json:"download_force_cache"`
	CacheDir   string `json:"download_cache_dir"`
	// PushedDir is where the host has the files from the controller.
	PushedDir string `json:"-"`

	KubeadmChecksum  string        `json:"kubeadm_binary_checksum"`
	KubeletChecksum  string        `json:"kubelet_binary_checksum"`
	KubectlChecksum  string        `json:"kubectl_binary_checksum"`
	KubeadmChecksums ChecksumTable `json:"kubeadm_checksums"`
	KubeletChecksums ChecksumTable `json:"kubelet_checksums"`
	KubectlChecksums ChecksumTable `json:"kubectl_checksums"`
	// KubesprayDir is on the controller, where the lookup fills the tables from it.
	KubesprayDir string `json:"refit_kubespray_dir"`

	HTTPProxy             string            `json:"http_proxy"`
	HTTPSProxy            string            `json:"https_proxy"`
	ProxyCertFile         string            `json:"https_proxy_cert_file"`
	NoProxy               []string          `json:"no_proxy"`
	AdditionalNoProxy     []string          `json:"additional_no_proxy"`
	AdditionalNoProxyList []string          `json:"additional_no_proxy_list"`
	ProxyEnv              map[string]string `json:"proxy_env"`
	UnproxiedPackages     bool              `json:"skip_http_proxy_on_os_packages"`
}

// ChecksumTable holds a binary's checksums by architecture and version.
type ChecksumTable map[string]map[string]string

// find takes a version with its "v", as up to Kubespray 2.27, or without. A build that does not exist has the checksum 0.
func (t ChecksumTable) find(v version.Version) string {
	if sum := cmp.Or(t[runtime.GOARCH][v.Bare()], t[runtime.GOARCH][v.String()]); sum != "0" && sum != "sha256:0" {
		return sum
	}
	return ""
}

func defaultDownloads() Downloads {
	return Downloads{LocalReleaseDir: "/tmp/releases", CacheDir: "/tmp/kubespray_cache", ValidateCerts: true, PullImages: true}
}

// ByController reports whether the controller fetches the files, and pushes them to the hosts.
func (s Downloads) ByController() bool {
	return (s.RunOnce || s.Localhost || s.ForceCache) && !s.SkipDownloads
}

// Source says where the binaries of a version come from.
func (s Downloads) Source(v version.Version) binaries.Source {
	return binaries.Source{
		Version: v, BaseURL: s.DownloadBase, LocalDir: s.LocalReleaseDir, PushedDir: s.PushedDir, SkipDownloads: s.SkipDownloads, SkipTLSVerify: !s.ValidateCerts,
		URLs: map[string]string{"kubeadm": s.KubeadmURL, "kubelet": s.KubeletURL, "kubectl": s.KubectlURL},
		Checksums: map[string]string{
			"kubeadm": cmp.Or(s.KubeadmChecksum, s.KubeadmChecksums.find(v)),
			"kubelet": cmp.Or(s.KubeletChecksum, s.KubeletChecksums.find(v)),
			"kubectl": cmp.Or(s.KubectlChecksum, s.KubectlChecksums.find(v)),
		},
		Proxy: s.proxy(),
	}
}

// proxy puts proxy_env first, since Kubespray's downloads read the other variables only through its default.
func (s Downloads) proxy() binaries.Proxy {
	env := func(name string) string { return cmp.Or(s.ProxyEnv[name], s.ProxyEnv[strings.ToUpper(name)]) }
	proxy := binaries.Proxy{
		HTTP: cmp.Or(env("http_proxy"), s.HTTPProxy), HTTPS: cmp.Or(env("https_proxy"), s.HTTPSProxy),
		NoProxy:  cmp.Or(env("no_proxy"), strings.Join(s.NoProxy, ",")),
		CertFile: cmp.Or(env("ssl_cert_file"), s.ProxyCertFile), NotForPackages: s.UnproxiedPackages,
	}
	if proxy.NoProxy == "" {
		// Kubespray's own list also has the names of the cluster's services.
		proxy.AlsoDirect = slices.Concat(s.AdditionalNoProxy, s.AdditionalNoProxyList, []string{"127.0.0.1", "localhost", ".svc", ".svc.cluster.local"})
	}
	return proxy
}

// Instead adapts an address or a checksum that the inventory spells out, and that is therefore for one version, to another.
func (s Downloads) Instead(spelled, other version.Version) Downloads {
	if spelled != other {
		respell := strings.NewReplacer(spelled.Bare(), other.Bare()).Replace
		s.KubeadmURL, s.KubeletURL, s.KubectlURL = respell(s.KubeadmURL), respell(s.KubeletURL), respell(s.KubectlURL)
		s.KubeadmChecksum, s.KubeletChecksum, s.KubectlChecksum = "", "", ""
	}
	return s
}

// Newest returns the latest release of a minor version that has a checksum, or zero.
func (t ChecksumTable) Newest(minor int) (newest version.Version) {
	for text := range t[runtime.GOARCH] {
		if v, err := version.Parse(text); err == nil && v.Minor() == minor && newest.Less(v) && t.find(v) != "" {
			newest = v
		}
	}
	return newest
}
