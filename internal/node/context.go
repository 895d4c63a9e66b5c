package node

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"path/filepath"
	"strings"

	"github.com/kuberefit/kuberefit/internal/staticpod"
	"github.com/kuberefit/kuberefit/pkg/config"
)

// findContext gives the variables that Kubespray defines and inventories refer to the values that they have on this node.
func (h *Host) findContext(service Service, manifests staticpod.Set) {
	file, _ := ReadConfig(h.KubeletConfig) // The kubelet is the judge of its own file.
	kubelet, running := file.Find(config.Kubelet), h.Program("kubelet").Version
	nodeAddress, _, _ := strings.Cut(service.Flag("node-ip"), ",")
	address, port, _ := net.SplitHostPort(h.APIEndpoint)
	h.Context = map[string]string{}
	if m := manifests[staticpod.APIServer]; m != nil {
		running, h.Context["kube_service_subnets"] = cmp.Or(m.Version(), running), m.Flag("service-cluster-ip-range")
	}
	maps.Copy(h.Context, map[string]string{
		"image_arch": h.Arch, "host_architecture": h.Arch, "bin_dir": filepath.Dir(h.Program("kubelet").Path), "local_release_dir": "/tmp/releases",
		"kube_version": running.Bare(), "kube_major_version": fmt.Sprintf("1.%d", running.Minor()),
		"kube_config_dir": ConfigDir, "kube_manifest_dir": ManifestDir,
		"kube_cert_dir": filepath.Dir(cmp.Or(kubelet.Text("authentication", "x509", "clientCAFile"), ConfigDir+"/ssl/ca.crt")),
		"cluster_name":  cmp.Or(kubelet.Text("clusterDomain"), "cluster.local"), "dns_domain": cmp.Or(kubelet.Text("clusterDomain"), "cluster.local"),
		"kube_override_hostname": h.Name, "main_ip": cmp.Or(nodeAddress, address), "kube_apiserver_address": address, "kube_apiserver_port": cmp.Or(port, "6443"),
	})
	maps.DeleteFunc(h.Context, func(_, value string) bool { return value == "" })
}
