package inventory

import (
	"cmp"
	"net"
	"net/netip"
	"path"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/internal/desired/merge"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

func fixedRows() []row {
	return []row{
		read("The service range.", "kube_service_addresses", "kube_service_addresses_ipv6", "kube_service_subnets"),
		read("The pod range.", "kube_pods_subnet", "kube_pods_subnet_ipv6", "kube_pods_subnets"),
		read("The address families of both.", "ipv4_stack", "ipv6_stack", "enable_dual_stack_networks"),
		read("The DNS domain, which on a Kubespray cluster defaults to `cluster_name`.", "dns_domain"),
		read("The control-plane endpoint, with `loadbalancer_apiserver` and `apiserver_loadbalancer_domain_name`.", "kubeadm_config_api_fqdn"),
		read("The node's name and addresses.", "kube_override_hostname", "ip", "ip6", "kube_apiserver_address", "kube_apiserver_port"),
		read("Where etcd runs, and its data.", "etcd_deployment_type", "etcd_kubeadm_enabled", "etcd_data_dir"),
		read("The directories of the configuration.", "kube_config_dir", "kube_cert_dir", "kube_manifest_dir", "kubelet_static_pod_path"),
		read("What the kubelet shares with the container runtime.", "cri_socket", "kubelet_cgroup_driver"),
	}
}

func (b *builder) refuseChange(name, wanted, what, present string) {
	b.refuse(plan.ImmutableCheck, "%s is %s, and %s is %s, which cannot change on a running cluster; set the variable back", name, wanted, what, present)
}

// expect refuses a variable that differs from a known value, after both have been respelled.
func (b *builder) expect(name, what, present string, respell ...func(string) string) {
	wanted := b.text(name)
	normal := func(text string) string {
		for _, each := range respell {
			text = each(text)
		}
		return text
	}
	if wanted != "" && present != "" && normal(wanted) != normal(present) {
		b.refuseChange(name, wanted, what, present)
	}
}

func canonicalAddress(spelled string) string {
	if address, err := netip.ParseAddr(spelled); err == nil {
		return address.String()
	}
	return spelled
}

func (b *builder) checkFixed() {
	b.onlyChecking = true
	defer func() { b.onlyChecking = false }()
	field := func(doc Doc, dotted string) string { return b.presentText(at(doc, dotted)) }
	domain := cmp.Or(field(Cluster, "networking.dnsDomain"), field(Kubelet, "clusterDomain"))
	b.expect("dns_domain", "the DNS domain", domain)
	if b.site.Kubespray && !b.isSet("dns_domain") {
		b.expect("cluster_name", "the DNS domain (which follows it unless dns_domain is set)", domain)
	}
	b.expect("kube_override_hostname", "the Node's name", b.site.Name, strings.ToLower)
	b.expect("kube_apiserver_address", "the API server's address", b.site.Address, canonicalAddress)
	b.expect("kube_apiserver_port", "the API server's port", b.site.Port)
	b.expect("kube_config_dir", "kubeadm's directory", configDir, path.Clean)
	b.expect("kube_cert_dir", "the certificates' directory", field(Cluster, "certificatesDir"), path.Clean)
	b.expect("kube_manifest_dir", "the static pods' directory", field(Kubelet, "staticPodPath"), path.Clean)
	b.expect("kubelet_static_pod_path", "the static pods' directory", field(Kubelet, "staticPodPath"), path.Clean)
	b.expect("kubelet_cgroup_driver", "the kubelet's cgroup driver", field(Kubelet, "cgroupDriver"))
	b.expect("cri_socket", "the kubelet's runtime socket", field(Kubelet, "containerRuntimeEndpoint"), func(socket string) string {
		return strings.TrimPrefix(strings.TrimPrefix(socket, "unix://"), "/var")
	})
	for _, spelled := range merge.Items(b.present(kubeletFlag("node-ip"))) {
		if address, err := netip.ParseAddr(spelled); err == nil && b.site.Kubespray && !b.isSet("kubelet_address") {
			b.expect(map[bool]string{false: "ip", true: "ip6"}[address.Is6()], "the node's address", spelled, canonicalAddress)
		}
	}
	if !b.has(Cluster) {
		return
	}
	if b.stackedEtcd() {
		b.expect("etcd_data_dir", "etcd's data directory", cmp.Or(field(Cluster, "etcd.local.dataDir"), "/var/lib/etcd"), path.Clean)
	}
	// Up to Kubespray 2.28 this older switch overrules the type.
	switch wanted, overruled := b.text("etcd_deployment_type"), b.isOn("etcd_kubeadm_enabled"); {
	case overruled && b.stackedEtcd():
	case wanted != "" && (wanted == "kubeadm") != b.stackedEtcd():
		b.refuseChange("etcd_deployment_type", wanted, "etcd", map[bool]string{true: "kubeadm's static pod", false: "external"}[b.stackedEtcd()])
	case overruled:
		b.warn("etcd_kubeadm_enabled has no effect: etcd is external, which cannot change on a running cluster")
	}
	b.checkRanges("the service range", field(Cluster, "networking.serviceSubnet"), "kube_service_addresses", "kube_service_subnets")
	b.checkRanges("the pod range", field(Cluster, "networking.podSubnet"), "kube_pods_subnet", "kube_pods_subnets")
	b.checkEndpoint(field(Cluster, "controlPlaneEndpoint"))
}

func (b *builder) checkRanges(what, stored, ipv4Name, bothName string) {
	present := prefixes(stored)
	if len(present) == 0 {
		return
	}
	if both := b.text(bothName); both != "" && !slices.Equal(prefixes(both), present) {
		b.refuseChange(bothName, both, what, stored)
	}
	ipv6Switch := "ipv6_stack"
	if !b.isSet(ipv6Switch) {
		ipv6Switch = "enable_dual_stack_networks"
	}
	for _, family := range []struct {
		is6              bool
		name, switchName string
	}{{false, ipv4Name, "ipv4_stack"}, {true, ipv4Name + "_ipv6", ipv6Switch}} {
		i := slices.IndexFunc(present, func(p netip.Prefix) bool { return p.Addr().Is6() == family.is6 })
		switch wanted, state := b.text(family.name), b.stateOf(family.switchName); {
		case state != unset && (state == on) != (i >= 0):
			b.refuseChange(family.switchName, b.text(family.switchName), what, stored)
		case i >= 0 && wanted != "" && !slices.Equal(prefixes(wanted), present[i:i+1]):
			b.refuseChange(family.name, wanted, what, stored)
		}
	}
}

func (b *builder) checkEndpoint(stored string) {
	const what = "the control-plane endpoint"
	host, port, err := net.SplitHostPort(stored)
	if err != nil {
		host, port = stored, b.site.Port
	}
	balancer := b.mapping("loadbalancer_apiserver")
	address := merge.Text(balancer["address"])
	switch {
	case balancer == nil:
		b.expect("kubeadm_config_api_fqdn", what+"'s host", host)
		return
	case b.text("apiserver_loadbalancer_domain_name") != "":
		b.expect("apiserver_loadbalancer_domain_name", what+"'s host", cmp.Or(host, "not set"))
	// Kubespray's default for the name has changed between releases.
	case !slices.Contains([]string{address, "lb-apiserver.kubernetes.local", "localhost"}, host):
		b.refuseChange("loadbalancer_apiserver.address", address, what, cmp.Or(stored, "not set"))
	}
	if wanted := merge.Text(balancer["port"]); wanted != "" && wanted != port {
		b.refuseChange("loadbalancer_apiserver.port", wanted, what, stored)
	}
}
