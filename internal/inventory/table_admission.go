package inventory

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/kuberefit/kuberefit/internal/merge"
)

const admissionSwitch = "kube_apiserver_admission_control_config_file"

func admissionRows() []row {
	const volumeName = "admission-control-configs"
	return slices.Concat([]row{
		variable("kube_apiserver_enable_admission_plugins", list, apiFlag("enable-admission-plugins")).
			noting("It replaces kubeadm's own `NodeRestriction`, so list that too."),
		variable("kube_apiserver_disable_admission_plugins", list, apiFlag("disable-admission-plugins")),
	}, switchedBy(admissionSwitch, sideFileFlags[admission]).over(
		fixed(sideFileFlags[admission], configDir+"/admission-controls.yaml"),
		// The other volumes' mount points are made inside it, so it cannot be read-only.
		fixed(apiVolumes.item(volumeName), volume(volumeName, configDir+"/admission-controls", configDir, false, "DirectoryOrCreate")),
		skeleton(admission, typed(serverConfigGroup+"v1", "AdmissionConfiguration")),
		skeleton(eventRateLimit, typed("eventratelimit.admission.k8s.io/v1alpha1", "Configuration")),
		variable("kube_apiserver_admission_event_rate_limits", rateLimits, at(eventRateLimit, "limits")),
		skeleton(podNodeSelector, map[string]any{"podNodeSelectorPluginConfig": map[string]any{"clusterDefaultNodeSelector": ""}}),
		variable("kube_apiserver_admission_plugins_podnodeselector_default_node_selector", text, at(podNodeSelector, "podNodeSelectorPluginConfig.clusterDefaultNodeSelector")),
		skeleton(resourceQuota, typed(serverConfigGroup+"v1", "ResourceQuotaConfiguration")),
		variable("kube_resource_quota_limited_resources", items, at(resourceQuota, "limitedResources")),
		skeleton(podSecurity, typed("pod-security.admission.config.k8s.io/v1", "PodSecurityConfiguration")),
	), podSecurityRows())
}

func podSecurityRows() []row {
	g := switchedBy("kube_pod_security_use_default", at(podSecurity, "defaults"))
	rows := []row{rule(func(b *builder) {
		if !b.isOn(admissionSwitch) && b.has(Cluster) {
			b.warn("%s has no effect without %s", g.variable, admissionSwitch)
		}
		for _, mode := range []string{"enforce", "audit", "warn"} {
			b.bring(g, at(podSecurity, "defaults").key(mode+"-version"), fmt.Sprintf("v1.%d", b.site.Version.Minor()), merge.Restore)
		}
	}, "The levels' versions start at the cluster's minor version, and an upgrade keeps them.", g.variable)}
	for _, level := range [][2]string{{"enforce", "baseline"}, {"audit", "restricted"}, {"warn", "restricted"}} {
		defaults, name := at(podSecurity, "defaults"), "kube_pod_security_default_"+level[0]
		rows = append(rows, variable(name, text, defaults.key(level[0])).bringing(level[1]), variable(name+"_version", text, defaults.key(level[0]+"-version")))
	}
	return g.over(append(rows,
		variable("kube_pod_security_exemptions_usernames", list, at(podSecurity, "exemptions.usernames")),
		variable("kube_pod_security_exemptions_runtime_class_names", list, at(podSecurity, "exemptions.runtimeClasses")),
		variable("kube_pod_security_exemptions_namespaces", list, at(podSecurity, "exemptions.namespaces")).bringing([]any{"kube-system"}),
	)...)
}

// rateLimits are sorted by their names, since a mapping's order does not reach a module.
func rateLimits(value any) (any, error) {
	value, err := mapping(value)
	named, _ := value.(map[string]any)
	var limits []any
	for _, name := range slices.Sorted(maps.Keys(named)) {
		converted, _ := retyped(named[name])
		limit, _ := converted.(map[string]any)
		if limit["type"] == nil || limit["qps"] == nil || limit["burst"] == nil {
			return nil, errors.New("needs type, qps and burst in " + name)
		}
		if size := limit["cache_size"]; size != nil {
			limit["cacheSize"] = size
			delete(limit, "cache_size")
		}
		limits = append(limits, limit)
	}
	return limits, err
}

func tracingRows() []row {
	const dir = configDir + "/tracing"
	return switchedBy("kube_apiserver_tracing", sideFileFlags[tracing]).over(
		fixed(sideFileFlags[tracing], dir+"/apiserver-tracing.yaml"),
		mounted("tracing", dir, "DirectoryOrCreate"),
		skeleton(tracing, typed(serverConfigGroup+"v1beta1", "TracingConfiguration")),
		variable("kube_apiserver_tracing_endpoint", text, at(tracing, "endpoint")).bringing("[::]:4317").keptIfAdopted(),
		variable("kube_apiserver_tracing_sampling_rate_per_million", number, at(tracing, "samplingRatePerMillion")).bringing(100).keptIfAdopted(),
	)
}
