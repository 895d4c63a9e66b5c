package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/internal/desired/merge"
)

const (
	admissionSwitch   = "kube_apiserver_admission_control_config_file"
	configuredPlugins = "kube_apiserver_admission_plugins_needs_configuration"
)

func admissionRows() []row {
	const volumeName = "admission-control-configs"
	return slices.Concat([]row{
		variable("kube_apiserver_enable_admission_plugins", list, apiFlag("enable-admission-plugins")).
			noting("`NodeRestriction` stays on where it is on, unless the next variable lists it."),
		variable("kube_apiserver_disable_admission_plugins", list, apiFlag("disable-admission-plugins")),
	}, switchedBy(admissionSwitch, sideFileFlags[admission]).over(
		fixed(sideFileFlags[admission], configDir+"/admission-controls.yaml"),
		// The other volumes' mount points are made inside it, so it cannot be read-only.
		fixed(apiVolumes.item(volumeName), volume(volumeName, configDir+"/admission-controls", configDir, false, "DirectoryOrCreate")),
		skeleton(admission, typed(serverConfigGroup+"v1", "AdmissionConfiguration")),
		read("The plugins whose settings the admission file may list. By default it lists each enabled plugin that has settings.", configuredPlugins),
		skeleton(eventRateLimit, typed("eventratelimit.admission.k8s.io/v1alpha1", "Configuration")),
		variable("kube_apiserver_admission_event_rate_limits", rateLimits, at(eventRateLimit, "limits")),
		skeleton(podNodeSelector, map[string]any{"podNodeSelectorPluginConfig": map[string]any{"clusterDefaultNodeSelector": ""}}),
		variable("kube_apiserver_admission_plugins_podnodeselector_default_node_selector", text, at(podNodeSelector, "podNodeSelectorPluginConfig.clusterDefaultNodeSelector")),
		skeleton(resourceQuota, typed(serverConfigGroup+"v1", "ResourceQuotaConfiguration")),
		variable("kube_resource_quota_limited_resources", items, at(resourceQuota, "limitedResources")),
		skeleton(podSecurity, typed("pod-security.admission.config.k8s.io/v1", "PodSecurityConfiguration")),
	), podSecurityRows())
}

// keepNodeRestriction undoes a trap: any list of plugins replaces kubeadm's own, and without this one a kubelet may edit other nodes.
func (b *builder) keepNodeRestriction() {
	const plugin = "NodeRestriction"
	enable := apiFlag("enable-admission-plugins")
	lists := func(value any) bool { return slices.Contains(merge.Items(value), plugin) }
	if present := b.present(enable); present != nil && !lists(present) || lists(b.earlierWant(apiFlag("disable-admission-plugins")).Value) {
		return
	}
	for i, want := range b.wants[Cluster] {
		if want.Mode == merge.Set && slices.Equal(want.Path, enable.path) && want.Value != nil && !lists(want.Value) {
			b.wants[Cluster][i].Value = []any{strings.Join(append([]string{plugin}, merge.Items(want.Value)...), ",")}
		}
	}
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

// rateLimits are sorted by their names, since a mapping's order does not reach a module. It does not matter to the plugin either.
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

// placeAdmissionPlugins lists each enabled plugin that has settings in the admission file, and finds where those settings are.
func (b *builder) placeAdmissionPlugins() {
	file := b.fileOf(admission)
	if file == "" || !b.isOn(admissionSwitch) {
		return
	}
	flag := sideFileFlags[admission]
	dir, present := path.Dir(lastText(b.merged(flag))), b.read(file)
	enabled := merge.Items(b.merged(apiFlag("enable-admission-plugins")))
	for _, plugin := range admissionPlugins {
		name := string(plugin)
		item := at(file, "plugins").item(name)
		listed := item.path.Get(present) != nil
		inside := cmp.Or(merge.Text(item.path.Key("path").Get(present)), path.Join(dir, strings.ToLower(name)+".yaml"))
		settings := at(Doc(yamlPrefix+b.hostPath(flag, inside)), "")
		if item.path.Key("configuration").Get(present) != nil {
			settings = item.key("configuration")
		} else if !path.IsAbs(inside) {
			settings = at(Doc(yamlPrefix+b.hostPath(flag, path.Join(dir, inside))), "")
		}
		asking := b.configuring(plugin)
		switch {
		case asking == "" && !listed:
			continue
		case !slices.Contains(enabled, name):
			if asking != "" {
				b.warn("%s has no effect unless kube_apiserver_enable_admission_plugins lists %s", asking, name)
			}
			continue
		case !listed && b.leftUnconfigured(name, settings):
			b.warn("%s has no effect unless %s lists %s", asking, configuredPlugins, name)
			continue
		case asking == "": // Kubespray leaves some of these files empty.
			for i, want := range b.wants[plugin] {
				if want.Mode == merge.Fill {
					b.wants[plugin][i].Mode = merge.Claim
				}
			}
		}
		if plugin == eventRateLimit {
			b.keepOrder(plugin, settings.path.Get(b.read(settings.doc)))
		}
		b.want(item, merge.Want{Variable: "kube_apiserver_enable_admission_plugins", Value: map[string]any{"name": name, "path": inside}, Mode: merge.Fill})
		b.move(plugin, settings)
	}
}

// configuring returns a variable that gives a plugin settings, or "".
func (b *builder) configuring(plugin Doc) string {
	for _, want := range b.wants[plugin] {
		if want.Variable != admissionSwitch && want.Mode != merge.Remove {
			return want.Variable
		}
	}
	return ""
}

// leftUnconfigured reports whether Kubespray would not point the API server at a plugin's settings. Up to 2.26 it wrote one such file all the same.
func (b *builder) leftUnconfigured(name string, settings place) bool {
	if b.isSet(configuredPlugins) {
		return !slices.Contains(b.texts(configuredPlugins), name)
	}
	return b.site.OlderKubespray() && name == string(podNodeSelector) && b.read(settings.doc) != nil
}

// keepOrder leaves a wanted list as it is where the file has the same items.
func (b *builder) keepOrder(doc Doc, present any) {
	for i, want := range b.wants[doc] {
		wanted, _ := want.Value.([]any)
		have, _ := want.Path.Get(present).([]any)
		missing := func(item any) bool {
			return !slices.ContainsFunc(have, func(other any) bool { return merge.Same(item, other) })
		}
		if len(wanted) > 0 && len(wanted) == len(have) && !slices.ContainsFunc(wanted, missing) {
			b.wants[doc][i].Value = have
		}
	}
}
