package node

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/host/cri"
	"github.com/kuberefit/kuberefit/internal/host/staticpod"
	"github.com/kuberefit/kuberefit/pkg/config"
)

// findContext gives the variables that Kubespray defines and inventories refer to the values that they have on this node.
func (h *Host) findContext(service Service, manifests staticpod.Set) {
	file, _ := ReadConfig(h.KubeletConfig) // The kubelet is the judge of its own file.
	kubelet, running := file.Find(config.Kubelet), h.Binary("kubelet").Version
	address, portText, _ := net.SplitHostPort(h.APIEndpoint)
	port, _ := strconv.Atoi(cmp.Or(portText, "6443"))
	addresses := strings.Split(cmp.Or(service.Flag("node-ip"), address), ",")
	domain := cmp.Or(kubelet.Text("clusterDomain"), "cluster.local")

	// Up to Kubespray 2.27 versions had a v.
	prefix := ""
	if (inventory.Site{Kubespray: h.KubesprayLayout(), Documents: map[inventory.Doc]any{inventory.Kubelet: kubelet.Get()}}).OlderKubespray() {
		prefix = "v"
	}
	h.Context = map[string]any{}
	if m := manifests[staticpod.APIServer]; m != nil {
		running = cmp.Or(m.Version(), running)
		h.addControlPlaneContext(manifests, prefix)
	}
	maps.Copy(h.Context, map[string]any{
		"image_arch": h.Arch, "host_architecture": h.Arch, "bin_dir": filepath.Dir(h.Binary("kubelet").Path),
		"kube_version": prefix + running.Bare(), "kubeadm_version": prefix + running.Bare(), "kube_major_version": fmt.Sprintf("%s1.%d", prefix, running.Minor()),
		"kube_config_dir": ConfigDir, "kube_manifest_dir": ManifestDir,
		"kube_cert_dir": filepath.Dir(cmp.Or(kubelet.Text("authentication", "x509", "clientCAFile"), ConfigDir+"/ssl/ca.crt")),
		"cluster_name":  domain, "dns_domain": domain, "kube_override_hostname": h.Name, "is_kube_master": h.APIEndpoint != "",
		"cri_socket": h.CRISocket, "container_manager": RuntimeAt(h.CRISocket), "kubelet_cgroup_driver": kubelet.Text("cgroupDriver"),
		"kubelet_bind_address": kubelet.Text("address"), "kube_apiserver_address": address, "kube_apiserver_port": port,
	})
	if addresses[0] != "" {
		for _, name := range []string{"main_ip", "main_access_ip", "fallback_ip", "etcd_address", "etcd_access_address", "kube_apiserver_access_address"} {
			h.Context[name] = addresses[0]
		}
		h.Context["main_ips"], h.Context["main_access_ips"], h.Context["kubelet_address"] = addresses, addresses, strings.Join(addresses, ",")
	}
	maps.DeleteFunc(h.Context, func(_ string, value any) bool { return value == "" })
}

func (h *Host) addControlPlaneContext(manifests staticpod.Set, prefix string) {
	// Without its suffix, since a variable that adds one must give the same tag again.
	addImage := func(name, tag string) {
		if release, _, _ := strings.Cut(strings.TrimPrefix(tag, "v"), "-"); tag != "" {
			h.Context[name+"_version"], h.Context[name+"_image_tag"] = prefix+release, tag
		}
	}
	apiServer := manifests[staticpod.APIServer]
	h.ServiceRanges = apiServer.Flag("service-cluster-ip-range")
	h.Context["kubeadm_image_repo"], h.Context["kube_image_repo"] = path.Dir(apiServer.Image()), path.Dir(apiServer.Image())
	h.Context["etcd_access_addresses"] = apiServer.Flag("etcd-servers")
	h.addRanges("kube_service_subnets", "kube_service_addresses", h.ServiceRanges)
	if first, err := netip.ParsePrefix(strings.Split(h.ServiceRanges, ",")[0]); err == nil {
		address := first.Masked().Addr().Next()
		h.Context["kube_apiserver_ip"], h.Context["skydns_server"] = address.String(), address.Next().Next().String()
	}
	if m := manifests[staticpod.ControllerManager]; m != nil {
		h.addRanges("kube_pods_subnets", "kube_pods_subnet", m.Flag("cluster-cidr"))
	}
	if m := manifests[staticpod.Etcd]; m != nil {
		h.Context["etcd_deployment_type"] = "kubeadm"
		addImage("etcd", cri.Tag(m.Image()))
	}
	file, _ := ReadConfig(KubesprayConfig) // Planning reports a bad one.
	addImage("coredns", file.Find(config.Cluster).Text("dns", "imageTag"))
	h.Context["kube_proxy_mode"] = file.Find(config.KubeProxy).Text("mode")
}

func (h *Host) addRanges(bothName, ipv4Name, ranges string) {
	h.Context[bothName] = ranges
	for each := range strings.SplitSeq(ranges, ",") {
		h.Context[ipv4Name+map[bool]string{true: "_ipv6"}[strings.Contains(each, ":")]] = each
	}
}

// RuntimeAt returns Kubespray's name for the container runtime behind a socket.
func RuntimeAt(socket string) string {
	names := []string{"containerd", "crio", "docker"}
	return names[max(0, slices.IndexFunc(names, func(name string) bool { return strings.Contains(socket, name) }))]
}
