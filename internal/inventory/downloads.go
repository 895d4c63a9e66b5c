package inventory

import (
	"github.com/kuberefit/kuberefit/internal/binaries"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// Downloads are the variables that say where binaries and images come from.
type Downloads struct {
	DownloadBase    string `json:"dl_k8s_io_url"`
	KubeadmURL      string `json:"kubeadm_download_url"`
	KubeletURL      string `json:"kubelet_download_url"`
	KubectlURL      string `json:"kubectl_download_url"`
	KubeadmChecksum string `json:"kubeadm_binary_checksum"`
	KubeletChecksum string `json:"kubelet_binary_checksum"`
	KubectlChecksum string `json:"kubectl_binary_checksum"`
	LocalReleaseDir string `json:"local_release_dir"`
	SkipDownloads   bool   `json:"skip_downloads"`
	ValidateCerts   bool   `json:"download_validate_certs"`
	PullImages      bool   `json:"download_container"`
	HTTPProxy       string `json:"http_proxy"`
	HTTPSProxy      string `json:"https_proxy"`
	NoProxy         string `json:"no_proxy"`
}

func defaultDownloads() Downloads {
	return Downloads{LocalReleaseDir: "/tmp/releases", ValidateCerts: true, PullImages: true}
}

// Source says where the programs of a version come from.
func (s Downloads) Source(v version.Version) binaries.Source {
	source := binaries.Source{
		Version: v, BaseURL: s.DownloadBase, LocalDir: s.LocalReleaseDir, SkipDownloads: s.SkipDownloads, SkipTLSVerify: !s.ValidateCerts,
		URLs:      map[string]string{"kubeadm": s.KubeadmURL, "kubelet": s.KubeletURL, "kubectl": s.KubectlURL},
		Checksums: map[string]string{"kubeadm": s.KubeadmChecksum, "kubelet": s.KubeletChecksum, "kubectl": s.KubectlChecksum},
	}
	source.Proxy.HTTP, source.Proxy.HTTPS, source.Proxy.NoProxy = s.HTTPProxy, s.HTTPSProxy, s.NoProxy
	return source
}
