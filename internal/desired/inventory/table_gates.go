package inventory

import (
	"maps"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/internal/desired/merge"
)

// Each feature gate is a place of its own, so a list never removes a gate that it has not named.

const (
	gatesFlag   = "feature-gates"
	sharedGates = "kube_feature_gates"
	// cri-dockerd cannot stream over WebSockets, which this gate passes on to it from Kubernetes 1.36.
	webSocketsGate = "ExtendWebSocketsToKubelet"
)

var kubeletGates = []place{at(Kubelet, "featureGates"), at(SharedKubelet, "featureGates")}

// gateOwners lists each component's own variable with the places of its gates.
func gateOwners() []row {
	return []row{
		variable("kube_apiserver_feature_gates", gates, apiFlag(gatesFlag)),
		variable("kube_controller_feature_gates", gates, controllerFlag(gatesFlag)),
		variable("kube_scheduler_feature_gates", gates, schedulerFlag(gatesFlag)),
		variable("kube_proxy_feature_gates", gates, at(Proxy, "featureGates")),
		variable("kubelet_feature_gates", gates, kubeletGates...),
	}
}

func kubeadmGates() row { return variable("kubeadm_feature_gates", gates, at(Cluster, "featureGates")) }

func featureGateRows() []row {
	rows := append(gateOwners(), kubeadmGates())
	for i := range rows {
		rows[i].spread = func(b *builder, r row, p place, value any) { b.setGates(p, r.name, value.(map[string]any)) }
	}
	return append(rows, rule(addSharedGates, "Feature gates, such as `[Name=true]`, for each component above that has no list of its own. kubeadm never gets them.", sharedGates).onEveryNode())
}

func (p place) gate(name string) place {
	if p.isFlag() {
		return p.pair(name)
	}
	return p.key(name)
}

// gatesIn reads a value of the place.
func (p place) gatesIn(value any) map[string]any {
	if p.isFlag() {
		return merge.Pairs(value)
	}
	enabled, _ := value.(map[string]any)
	return enabled
}

func (b *builder) setGates(p place, variable string, enabled map[string]any) {
	for _, name := range slices.Sorted(maps.Keys(enabled)) {
		b.set(p.gate(name), variable, enabled[name])
	}
}

func addSharedGates(b *builder) {
	for _, owner := range gateOwners() {
		for _, p := range owner.places {
			if b.concerns(p) && b.get(owner.name, gates) == nil {
				enabled, _ := b.get(sharedGates, gates).(map[string]any)
				b.setGates(p, sharedGates, enabled)
			}
		}
	}
}

func (b *builder) addExtraGates(p place, variable string, values repeated) {
	extra, running := merge.Pairs([]any(values)), merge.Pairs(b.present(p))
	listed := slices.IndexFunc(b.wants[p.doc], func(want merge.Want) bool { return want.Path.Within(p.path) })
	if b.site.OlderKubespray() && listed >= 0 && len(running) > 0 && !slices.ContainsFunc(slices.Collect(maps.Keys(extra)), func(name string) bool { return running[name] != nil }) {
		b.warn("%s sets --%s, which in Kubespray 2.26 and earlier has no effect beside %s; list every gate there", variable, gatesFlag, b.wants[p.doc][listed].Variable)
		return
	}
	b.setGates(p, variable, extra)
}

// dockerGate comes after the user's gates, since kubectl exec would fail without it.
func dockerGate(b *builder) {
	const name = "container_manager"
	if b.site.Version.Minor() >= 36 && (strings.Contains(b.site.RuntimeSocket, "docker") || b.text(name) == "docker") {
		b.set(kubeletGates[0].key(webSocketsGate), name, false)
	}
}

// pruneGates lists the gates that no variable names, and removes those that the operator does.
func (b *builder) pruneGates(chosen []string) {
	for _, owner := range gateOwners() {
		for _, p := range owner.places {
			for _, name := range slices.Sorted(maps.Keys(p.gatesIn(b.present(p)))) {
				// On other layouts the ConfigMap is kubeadm's template, which no variable is written to.
				if name != webSocketsGate && !b.decided(p.gate(name)) && (p.doc != SharedKubelet || b.site.Kubespray) {
					b.prune(p.gate(name), "featureGates."+name, chosen)
				}
			}
		}
	}
}

// splitGateEntries migrates a record in format 1, which has one entry for a whole list of gates.
func splitGateEntries(site Site) Record {
	record := maps.Clone(site.Record)
	for _, owner := range append(gateOwners(), kubeadmGates()) {
		for _, p := range owner.places {
			whole := slices.IndexFunc(record[p.doc], func(entry merge.Entry) bool { return slices.Equal(entry.Path, p.path) && !entry.Filled })
			if whole < 0 || site.Documents[p.doc] == nil {
				continue
			}
			entry, earlier := record[p.doc][whole], p.gatesIn(record[p.doc][whole].Restore)
			record[p.doc] = slices.Delete(slices.Clone(record[p.doc]), whole, whole+1)
			for name := range p.gatesIn(p.path.Get(site.Documents[p.doc])) {
				record[p.doc] = append(record[p.doc], merge.Entry{Path: p.gate(name).path, Variable: entry.Variable, Restore: earlier[name]})
			}
		}
	}
	return record
}
