package inventory

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/internal/desired/merge"
	"github.com/kuberefit/kuberefit/internal/host/cri"
	"github.com/kuberefit/kuberefit/pkg/plan"
	"github.com/kuberefit/kuberefit/pkg/version"
)

const vipSwitch = "kube_vip_enabled"

var (
	vipContainer = at(KubeVIP, "spec.containers").item("kube-vip")
	vipEnabled   = &gate{variable: vipSwitch, when: vipSwitch, anchor: &place{KubeVIP, merge.Path{}}, state: func(b *builder) state {
		return map[bool]state{true: on, false: moot}[b.isOn(vipSwitch) && b.has(KubeVIP)]
	}}
)

func vipEnv(name string) place { return vipContainer.key("env").flag(name) }

func vipFeature(name, env string) *gate {
	g := switchedBy(name, vipEnv(env))
	own := g.state
	g.state = func(b *builder) state {
		if vipEnabled.state(b) != on {
			return moot
		}
		return own(b)
	}
	return g
}

func kubeVIPRows() []row {
	env := func(name string, as kind, key string) row { return variable("kube_vip_"+name, as, vipEnv(key)) }
	election := vipFeature("kube_vip_leader_election_enabled", "vip_leaderelection")
	stated := election.state
	election.when += ", which by default follows kube_vip_arp_enabled"
	election.state = func(b *builder) state {
		if own := stated(b); own != unset {
			return own
		}
		return b.stateOf("kube_vip_arp_enabled")
	}
	return slices.Concat(vipEnabled.over(
		rule(vipPod, "The pod and its image.", "kube_vip_version", "github_image_repo", "kube_vip_image_repo", "kube_vip_image_tag", "kube_vip_cidr"),
		variable("kube_vip_admin_conf", spelled(func(name string) string { return configDir + "/" + name }),
			at(KubeVIP, "spec.volumes").item("kubeconfig").key("hostPath").key("path")).keptIfAdopted(),
		env("address", text, "address").keptIfAdopted(),
		env("arp_enabled", boolean, "vip_arp").bringing(false),
		env("interface", text, "vip_interface"),
		env("services_interface", text, "vip_servicesinterface"),
		env("dns_mode", text, "dns_mode").bringing("first"),
		env("svc_leasename", text, "svc_leasename").bringing("plndr-svcs-lock"),
		env("lb_fwdmethod", text, "lb_fwdmethod").bringing("local").noting("`masquerade` makes the pod privileged and picks the `-iptables` image."),
		env("services_enabled", boolean, "svc_enable").implying(false),
		rule(servicesElection, "kube-vip's `svc_election`.", "kube_vip_enableServicesElection"),
		env("enable_node_labeling", boolean, "enable_node_labeling").implying(false),
		env("lb_enable", boolean, "lb_enable").implying(false),
	), vipFeature("kube_vip_controlplane_enabled", "cp_enable").over(
		fixed(vipEnv("cp_enable"), true),
		fixed(vipEnv("cp_namespace"), "kube-system"),
		env("ddns_enabled", boolean, "vip_ddns").bringing(false),
		env("cp_detect", boolean, "cp_detect").bringing(false),
	), election.over(
		fixed(vipEnv("vip_leaderelection"), true),
		env("leasename", text, "vip_leasename").bringing("plndr-cp-lock"),
		env("leaseduration", number, "vip_leaseduration").bringing(5),
		env("renewdeadline", number, "vip_renewdeadline").bringing(3),
		env("retryperiod", number, "vip_retryperiod").bringing(1),
	), vipFeature("kube_vip_bgp_enabled", "bgp_enable").over(
		fixed(vipEnv("bgp_enable"), true),
		env("bgp_routerid", text, "bgp_routerid"),
		env("local_as", number, "bgp_as").bringing(65000),
		env("bgp_peeraddress", text, "bgp_peeraddress"),
		env("bgp_peerpass", text, "bgp_peerpass"),
		env("bgp_peeras", number, "bgp_peeras").bringing(65000),
		env("bgp_sourceip", text, "bgp_sourceip"),
		env("bgp_sourceif", text, "bgp_sourceif"),
		env("bgppeers", list, "bgp_peers"),
	), vipFeature("kube_vip_metrics_enabled", "prometheus_server").over(
		env("metrics_port", spelled(func(port string) string { return ":" + port }), "prometheus_server").bringing(":2112"),
	))
}

func vipPod(b *builder) {
	if b.text("kube_vip_address") == "" && b.present(vipEnv("address")) == nil && b.isOn("kube_vip_controlplane_enabled") {
		b.fail(errors.New("kube_vip_controlplane_enabled is true, so kube_vip_address must be set"))
	}
	b.want(at(KubeVIP, ""), merge.Want{Variable: vipSwitch, Mode: merge.Fill, Undo: merge.Never, Value: map[string]any{
		"apiVersion": "v1", "kind": "Pod",
		"metadata": map[string]any{"name": "kube-vip", "namespace": "kube-system", "labels": map[string]any{"k8s-app": "kube-vip"}},
		"spec": map[string]any{
			"hostNetwork": true,
			// kube-vip calls the API server of its own node by this name.
			"hostAliases": []any{map[string]any{"ip": "127.0.0.1", "hostnames": []any{"kubernetes"}}},
			"volumes":     []any{map[string]any{"name": "kubeconfig", "hostPath": map[string]any{"path": configDir + "/admin.conf"}}},
			"containers": []any{map[string]any{
				"name": "kube-vip", "args": []any{"manager"}, "image": defaultVIPImage,
				"env":             []any{map[string]any{"name": "port", "value": b.site.Port}, map[string]any{"name": "vip_nodename", "value": b.site.Name}},
				"volumeMounts":    []any{map[string]any{"name": "kubeconfig", "mountPath": configDir + "/admin.conf"}},
				"securityContext": vipPrivileges(false),
			}},
		},
	}})
	release := vipImage(b)

	// kube-vip 0.9 renamed the variable. Kubespray kept the old name for a while, so the one that is there stays unless the image changes.
	name, other := "vip_subnet", "vip_cidr"
	if !release.IsZero() && release.Less(version.MustParse("0.9.0")) {
		name, other = other, name
	}
	if b.present(vipEnv(other)) != nil && release == cri.TagVersion(b.presentText(vipContainer.key("image"))) {
		name, other = other, name
	}
	b.addRow(vipEnabled.over(variable("kube_vip_cidr", text, vipEnv(name)).bringing(32))[0])
	if b.present(vipEnv(other)) != nil {
		b.want(vipEnv(name), merge.Want{Variable: vipSwitch, Value: b.presentText(vipEnv(other)), Mode: merge.Fill})
	}
	b.remove(vipEnv(other), "kube_vip_version")
}

const (
	defaultVIPImage = "ghcr.io/kube-vip/kube-vip:v1.0.3"
	iptablesImage   = "-iptables"
)

func vipPrivileges(all bool) map[string]any {
	if all {
		return map[string]any{"privileged": true}
	}
	return map[string]any{"capabilities": map[string]any{"add": []any{"NET_ADMIN", "NET_RAW"}, "drop": []any{"ALL"}}}
}

// vipImage keeps each part of the image that no variable gives, and returns its version.
func vipImage(b *builder) version.Version {
	image := cmp.Or(b.presentText(vipContainer.key("image")), defaultVIPImage)
	tag := cri.Tag(image)
	repository, _, _ := strings.Cut(image, ":"+tag)
	decider, presentTag := "", tag
	if given := b.text("kube_vip_version"); given != "" {
		decider, tag = "kube_vip_version", withV(given)
	}
	if given := b.text("kube_vip_image_tag"); given != "" {
		decider, tag = "kube_vip_image_tag", given
	}
	// Up to Kubespray 2.27 masquerading kept the plain image. That stays until the image changes anyway.
	masqueraded := b.presentText(vipEnv("lb_fwdmethod")) == "masquerade"
	masquerades := cmp.Or(b.text("kube_vip_lb_fwdmethod"), b.presentText(vipEnv("lb_fwdmethod"))) == "masquerade"
	if masquerades != masqueraded || masquerades && tag != presentTag {
		decider, repository = cmp.Or(decider, "kube_vip_lb_fwdmethod"), strings.TrimSuffix(repository, iptablesImage)
		if masquerades {
			repository += iptablesImage
		}
		b.want(vipContainer.key("securityContext"), merge.Want{Variable: "kube_vip_lb_fwdmethod", Value: vipPrivileges(masquerades), Mode: merge.Set, Undo: merge.Never})
	}
	if given := b.text("kube_vip_image_repo"); given != "" {
		decider, repository = "kube_vip_image_repo", given
	} else if registry := b.text("github_image_repo"); registry != "" {
		name := "/kube-vip/kube-vip" + map[bool]string{true: iptablesImage}[strings.HasSuffix(repository, iptablesImage)]
		if registry+name != repository {
			decider, repository = "github_image_repo", registry+name
		}
	}
	if decider != "" {
		image = repository + ":" + tag
		b.want(vipContainer.key("image"), merge.Want{Variable: decider, Value: image, Mode: merge.Set, Undo: merge.Never})
	}
	return cri.TagVersion(image)
}

// servicesElection keeps the name that Kubespray wrote up to 2.23, until the value changes.
func servicesElection(b *builder) {
	const name = "kube_vip_enableServicesElection"
	if older := vipEnv("enableServicesElection"); b.present(older) == nil || !b.isOn(name) {
		b.addRow(variable(name, boolean, vipEnv("svc_election")).implying(false))
	}
}

// checkKubeVIP refuses a change to settings with which kube-vip cannot work.
func (b *builder) checkKubeVIP() {
	pod, proxy := b.outcome.Documents[KubeVIP], b.outcome.Documents[Proxy]
	isSet := func(env string) bool { return lastText(b.merged(vipEnv(env))) != "" }
	if pod.Changed() && isSet("bgp_sourceip") && isSet("bgp_sourceif") {
		b.refuse(plan.VariableCheck, "kube_vip_bgp_sourceip and kube_vip_bgp_sourceif are both set, and kube-vip takes only one; delete the other")
	}
	answersForAddress := func(pod, proxy any) bool {
		return merge.Same(lastText(vipEnv("vip_arp").path.Get(pod)), true) && merge.At("mode").Get(proxy) == "ipvs" && merge.At("ipvs.strictARP").Get(proxy) != true
	}
	if answersForAddress(pod.After, proxy.After) && !answersForAddress(pod.Before, proxy.Before) {
		b.refuse(plan.VariableCheck, "with kube_vip_arp_enabled and kube-proxy in IPVS mode, every node would answer ARP requests for kube-vip's addresses; set kube_proxy_strict_arp: true")
	}
}
