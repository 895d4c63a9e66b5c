package inventory

import (
	"slices"
	"strings"
)

// Up to Kubespray 2.26 workers and control-plane nodes each had variables of their own for the kubelet. Later releases read
// the workers' for every node. On a cluster that is not Kubespray's all of them hold, and the more particular one wins.

const olderOrPlain = ", unless Kubespray 2.27 or later set it up"

// onlyOlder keeps a row to certain nodes, and says where Kubespray no longer reads its variable.
func onlyOlder(nodes string, among func(*builder) bool, successor string, r row) row {
	return onlyIf(nodes+olderOrPlain, func(b *builder) bool {
		dropped := b.site.Kubespray && !b.site.OlderKubespray()
		if dropped && among(b) && !isBlank(b.variables[r.name]) {
			b.warn("%s has no effect, since Kubespray has not read it since 2.27; set %s for those hosts instead", r.name, successor)
		}
		return among(b) && !dropped
	}).over(r)[0]
}

// forBothRoles returns the rows of a setting that has a second variable for control-plane nodes.
func forBothRoles(shared row, ownName string, ownDefault any) []row {
	own := variable(ownName, shared.kind, shared.places...).or(ownDefault)
	isControlPlane := func(b *builder) bool { return b.site.Address != "" }
	return append(
		onlyIf("a worker, where Kubespray 2.26 or earlier set it up", func(b *builder) bool { return !isControlPlane(b) || !b.site.OlderKubespray() }).over(shared),
		onlyOlder("a control-plane node", isControlPlane, shared.name, own),
	)
}

func reservedRows() []row {
	return slices.Concat(
		scopeRows("kube", [2]string{"100m", "200m"}, [2]string{"256Mi", "512Mi"}),
		scopeRows("system", [2]string{"500m", "250m"}, [2]string{"512Mi", "256Mi"}),
		forBothRoles(variable("eviction_hard", mapping, at(Kubelet, "evictionHard")), "eviction_hard_control_plane", nil),
	)
}

// scopeRows takes Kubespray's defaults for workers and for control-plane nodes.
func scopeRows(scope string, cpu, memory [2]string) []row {
	name, amounts, cgroup := scope+"_reserved", at(Kubelet, scope+"Reserved"), at(Kubelet, scope+"ReservedCgroup")
	rows := switchedBy(name, cgroup).over(
		variable(name+"_cgroups_for_service_slice", spelled(func(slice string) string { return "/" + slice }), cgroup).bringing("/"+scope+".slice"),
		variable(name+"_cgroups", text, cgroup),
	)
	// The older releases wrote no amounts without the switch.
	reserve := func(b *builder, r row, p place, _ any) {
		if b.site.OlderKubespray() && !b.isOn(name) && b.present(amounts) == nil {
			b.warn("%s has no effect without %s, where Kubespray 2.26 or earlier set the node up", r.name, name)
			return
		}
		r.spread = nil
		b.addPlace(r, p)
	}
	defaults := map[string][2]string{"cpu": cpu, "memory": memory, "ephemeral-storage": {"500Mi", "500Mi"}, "pid": {"1000", "1000"}}
	for _, resource := range []string{"cpu", "memory", "ephemeral-storage", "pid"} {
		suffix := strings.ReplaceAll(resource, "-", "_") + "_reserved"
		for _, r := range forBothRoles(variable(scope+"_"+suffix, text, amounts.key(resource)).or(defaults[resource][0]), scope+"_master_"+suffix, defaults[resource][1]) {
			r.spread = reserve
			rows = append(rows, r)
		}
	}
	return rows
}
