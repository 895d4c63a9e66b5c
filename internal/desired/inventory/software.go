package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"runtime"
	"slices"
	"strings"

	utilversion "k8s.io/apimachinery/pkg/util/version"

	"github.com/kuberefit/kuberefit/internal/desired/merge"
	"github.com/kuberefit/kuberefit/internal/host/binaries"
	"github.com/kuberefit/kuberefit/internal/host/cri"
	"github.com/kuberefit/kuberefit/pkg/plan"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// Software holds the variables of what a host runs beside Kubernetes. What they leave unset stays as it is.
type Software struct {
	Etcd
	Runtime
	System
	Images
	Releases
}

// Etcd holds those of an etcd that is a service.
type Etcd struct {
	EtcdVersion         string         `json:"etcd_version"`
	Metrics             string         `json:"etcd_metrics"`
	ElectionTimeout     string         `json:"etcd_election_timeout"`
	HeartbeatInterval   string         `json:"etcd_heartbeat_interval"`
	CompactionRetention string         `json:"etcd_compaction_retention"`
	SnapshotCount       string         `json:"etcd_snapshot_count"`
	QuotaBackendBytes   string         `json:"etcd_quota_backend_bytes"`
	MaxRequestBytes     string         `json:"etcd_max_request_bytes"`
	LogLevel            string         `json:"etcd_log_level"`
	MaxSnapshots        string         `json:"etcd_max_snapshots"`
	MaxWALs             string         `json:"etcd_max_wals"`
	ListenMetricsURLs   string         `json:"etcd_listen_metrics_urls"`
	MetricsPort         string         `json:"etcd_metrics_port"`
	CorruptCheck        string         `json:"etcd_experimental_initial_corrupt_check"`
	ProgressInterval    string         `json:"etcd_experimental_watch_progress_notify_interval"`
	CipherSuites        []string       `json:"etcd_tls_cipher_suites"`
	ExtraVariables      map[string]any `json:"etcd_extra_vars"`
}

// EtcdSetting is a value for etcd's environment, and the variable that gave it.
type EtcdSetting struct{ Value, Variable string }

// EtcdSettings returns those of the main or the events cluster, for a member at an address.
func (e Etcd) EtcdSettings(events bool, address string) map[string]EtcdSetting {
	all := map[string]EtcdSetting{}
	set := func(suffix, key, value string) {
		if value != "" {
			all["ETCD_"+cmp.Or(key, strings.ToUpper(suffix))] = EtcdSetting{value, "etcd_" + suffix}
		}
	}
	set("metrics", "", e.Metrics)
	set("election_timeout", "", e.ElectionTimeout)
	set("heartbeat_interval", "", e.HeartbeatInterval)
	set("compaction_retention", "AUTO_COMPACTION_RETENTION", e.CompactionRetention)
	set("snapshot_count", "", e.SnapshotCount)
	set("quota_backend_bytes", "", e.QuotaBackendBytes)
	set("max_request_bytes", "", e.MaxRequestBytes)
	set("tls_cipher_suites", "CIPHER_SUITES", strings.Join(e.CipherSuites, ","))
	if !events {
		set("log_level", "", e.LogLevel)
		set("max_snapshots", "", e.MaxSnapshots)
		set("max_wals", "", e.MaxWALs)
		set("experimental_initial_corrupt_check", "", e.CorruptCheck)
		set("experimental_watch_progress_notify_interval", "", e.ProgressInterval)
		if e.MetricsPort != "" {
			set("metrics_port", "LISTEN_METRICS_URLS", fmt.Sprintf("http://%s:%s,http://127.0.0.1:%[2]s", address, e.MetricsPort))
		}
		set("listen_metrics_urls", "", e.ListenMetricsURLs)
	}
	for key, value := range e.ExtraVariables {
		all[key] = EtcdSetting{merge.Text(value), "etcd_extra_vars"}
	}
	return all
}

// Runtime holds those of containerd and what comes with it.
type Runtime struct {
	ContainerdVersion string `json:"containerd_version"`
	RuncVersion       string `json:"runc_version"`
	CrictlVersion     string `json:"crictl_version"`
	CNIVersion        string `json:"cni_version"`
	RuncDir           string `json:"runc_bin_dir"`
	SandboxRepository string `json:"pod_infra_image_repo"`
	SandboxTag        string `json:"pod_infra_image_tag"`
	SandboxVersion    string `json:"pod_infra_version"`
}

// System holds those of the operating system's packages.
type System struct {
	SystemUpgrade bool   `json:"system_upgrade"`
	Reboot        string `json:"system_upgrade_reboot" module:"choices=on-upgrade|always|never"`
}

// Reboots returns the policy.
func (s System) Reboots() plan.RebootPolicy {
	if !s.SystemUpgrade || s.Reboot == "never" {
		return ""
	}
	return cmp.Or(plan.RebootPolicy(s.Reboot), plan.RebootOnUpgrade)
}

// Images holds those of the pods that Kubespray installs and kuberefit keeps current.
type Images struct {
	NginxRepository        string `json:"nginx_image_repo"`
	NginxTag               string `json:"nginx_image_tag"`
	HAProxyRepository      string `json:"haproxy_image_repo"`
	HAProxyTag             string `json:"haproxy_image_tag"`
	CoreDNSRepository      string `json:"coredns_image_repo"`
	CoreDNSTag             string `json:"coredns_image_tag"`
	CoreDNSVersion         string `json:"coredns_version"`
	NodeLocalDNSRepository string `json:"nodelocaldns_image_repo"`
	NodeLocalDNSTag        string `json:"nodelocaldns_image_tag"`
	NodeLocalDNSVersion    string `json:"nodelocaldns_version"`
}

// Image is what variables say of one. An empty part stays as it is.
type Image struct {
	// Prefix begins the names of the variables.
	Prefix, Repository, Tag, Version string
}

// Image returns that of nginx, haproxy, coredns, nodelocaldns or pod_infra.
func (s Software) Image(prefix string) Image {
	image := map[string]Image{
		"nginx": {Repository: s.NginxRepository, Tag: s.NginxTag}, "haproxy": {Repository: s.HAProxyRepository, Tag: s.HAProxyTag},
		"coredns":      {Repository: s.CoreDNSRepository, Tag: s.CoreDNSTag, Version: s.CoreDNSVersion},
		"nodelocaldns": {Repository: s.NodeLocalDNSRepository, Tag: s.NodeLocalDNSTag, Version: s.NodeLocalDNSVersion},
		"pod_infra":    {Repository: s.SandboxRepository, Tag: s.SandboxTag, Version: s.SandboxVersion},
	}[prefix]
	image.Prefix = prefix
	return image
}

// Over returns the image that takes the place of the present one, and the variable that asks for it. A version never goes down, though a tag may.
func (i Image) Over(present string) (image, variable string) {
	name, _, _ := strings.Cut(present, "@")
	tag := cri.Tag(present)
	repository, wanted, variable := strings.TrimSuffix(name, ":"+tag), i.Tag, i.Prefix+"_image_tag"
	if wanted == "" && i.Version != "" {
		wanted, variable = map[bool]string{true: "v"}[i.Prefix == "coredns"]+strings.TrimPrefix(i.Version, "v"), i.Prefix+"_version"
		next, errNext := utilversion.ParseGeneric(wanted)
		if now, err := utilversion.ParseGeneric(tag); errors.Join(errNext, err) == nil && next.LessThan(now) {
			wanted = ""
		}
	}
	if wanted = cmp.Or(wanted, tag); wanted == tag {
		variable = i.Prefix + "_image_repo"
	}
	if image = strings.TrimSuffix(cmp.Or(i.Repository, repository)+":"+wanted, ":"); image == name {
		return present, ""
	}
	return image, variable
}

// Releases holds the variables that say where etcd and the runtime come from.
type Releases struct {
	GitHubURL                 string        `json:"github_url"`
	EtcdURL                   string        `json:"etcd_download_url"`
	EtcdChecksum              string        `json:"etcd_binary_checksum"`
	EtcdChecksums             ChecksumTable `json:"etcd_binary_checksums"`
	ContainerdURL             string        `json:"containerd_download_url"`
	ContainerdChecksum        string        `json:"containerd_archive_checksum"`
	ContainerdChecksums       ChecksumTable `json:"containerd_archive_checksums"`
	StaticContainerd          bool          `json:"containerd_static_binary"`
	StaticContainerdChecksums ChecksumTable `json:"containerd_static_archive_checksums"`
	RuncURL                   string        `json:"runc_download_url"`
	RuncChecksum              string        `json:"runc_binary_checksum"`
	RuncChecksums             ChecksumTable `json:"runc_checksums"`
	CrictlURL                 string        `json:"crictl_download_url"`
	CrictlChecksum            string        `json:"crictl_binary_checksum"`
	CrictlChecksums           ChecksumTable `json:"crictl_checksums"`
	CNIURL                    string        `json:"cni_download_url"`
	CNIChecksum               string        `json:"cni_binary_checksum"`
	CNIChecksums              ChecksumTable `json:"cni_binary_checksums"`
}

// project is one whose releases are installed. Its file names have {v} for the version and {arch} for the architecture.
type project struct {
	prefix, wanted, url, checksum string
	checksums                     ChecksumTable
	repository, file, cached      string
	sums                          string
}

func (s Software) project(binary string) project {
	containerd := project{"containerd", s.ContainerdVersion, s.ContainerdURL, s.ContainerdChecksum, s.ContainerdChecksums, "containerd/containerd", "containerd-{v}-linux-{arch}.tar.gz", "containerd-{v}-linux-{arch}.tar.gz", "*.sha256sum"}
	if s.StaticContainerd {
		containerd.checksums, containerd.file, containerd.cached = s.StaticContainerdChecksums, "containerd-static-{v}-linux-{arch}.tar.gz", "containerd-static-{v}-linux-{arch}.tar.gz"
	}
	etcd := project{"etcd", s.EtcdVersion, s.EtcdURL, s.EtcdChecksum, s.EtcdChecksums, "etcd-io/etcd", "etcd-v{v}-linux-{arch}.tar.gz", "etcd-{v}-linux-{arch}.tar.gz", "SHA256SUMS"}
	return map[string]project{
		"etcd": etcd, "etcdutl": etcd, "containerd": containerd,
		"runc":   {"runc", s.RuncVersion, s.RuncURL, s.RuncChecksum, s.RuncChecksums, "opencontainers/runc", "runc.{arch}", "runc-{v}.{arch}", "runc.sha256sum"},
		"crictl": {"crictl", s.CrictlVersion, s.CrictlURL, s.CrictlChecksum, s.CrictlChecksums, "kubernetes-sigs/cri-tools", "crictl-v{v}-linux-{arch}.tar.gz", "crictl-{v}-linux-{arch}.tar.gz", ""},
		"bridge": {"cni", s.CNIVersion, s.CNIURL, s.CNIChecksum, s.CNIChecksums, "containernetworking/plugins", "cni-plugins-linux-{arch}-v{v}.tgz", "cni-plugins-linux-{arch}-{v}.tgz", ""},
	}[binary]
}

// Wanted returns the version of a binary, which is zero if none is set, and the variable for it.
func (s Software) Wanted(binary string) (wanted version.Version, variable string, err error) {
	p := s.project(binary)
	if variable = p.prefix + "_version"; p.wanted != "" {
		if wanted, err = version.Parse(p.wanted); err != nil {
			err = fmt.Errorf("%s: %w", variable, err)
		}
	}
	return wanted, variable, err
}

// URLVariable names the one with the address of a binary's release.
func (s Software) URLVariable(binary string) string {
	return s.project(binary).prefix + "_download_url"
}

// Release returns a version of an installed binary. Where that is not the wanted one, the inventory's address is adapted to it.
func (p Parameters) Release(installed binaries.Binary, v version.Version) binaries.Release {
	own := p.Software.project(installed.Name)
	spell := func(pattern, version string) string {
		return strings.NewReplacer("{v}", version, "{arch}", runtime.GOARCH).Replace(pattern)
	}
	file := binaries.File{Names: []string{spell(own.cached, v.Bare()), spell(own.cached, v.String())}, URL: own.url, Checksum: own.checksums.find(v), Sums: own.sums, Variable: p.Software.URLVariable(installed.Name)}
	if wanted, _, _ := p.Software.Wanted(installed.Name); wanted == v {
		file.Checksum = cmp.Or(own.checksum, file.Checksum)
	} else if !wanted.IsZero() {
		file.URL = strings.ReplaceAll(file.URL, wanted.Bare(), v.Bare())
	}
	if file.URL == "" {
		file.URL, file.Variable = fmt.Sprintf("%s/%s/releases/download/%s/%s", strings.TrimRight(cmp.Or(p.Software.GitHubURL, "https://github.com"), "/"), own.repository, v, spell(own.file, v.Bare())), "github_url"
	}
	return binaries.Release{Binary: installed, Source: p.Downloads.Source(v), File: file}
}

// Refusals has one for each of these variables that a host uses and that cannot be evaluated. Without a checksum, the site's is taken.
func (u Unresolved) Refusals(node string, used *regexp.Regexp) (found []plan.Finding) {
	for _, name := range slices.Sorted(maps.Keys(u)) {
		if used.MatchString(name) && !strings.Contains(name, "_checksum") && slices.Contains(namesOf[Software](), name) {
			found = append(found, plan.Finding{Check: plan.VariableCheck, Node: node, Blocking: true, Message: fmt.Sprintf(unevaluated, name, u[name])})
		}
	}
	return found
}
