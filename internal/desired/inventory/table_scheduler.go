package inventory

import (
	"slices"

	"github.com/kuberefit/kuberefit/internal/desired/merge"
)

func schedulerRows() []row {
	inFile := []row{
		variable("kube_scheduler_leader_elect_lease_duration", text, at(schedulerConfig, "leaderElection.leaseDuration")).orImplying("15s"),
		variable("kube_scheduler_leader_elect_renew_deadline", text, at(schedulerConfig, "leaderElection.renewDeadline")).orImplying("10s"),
		variable("kube_scheduler_extenders", items, at(schedulerConfig, "extenders")),
		variable("kube_scheduler_profiles", items, at(schedulerConfig, "profiles")),
		variable("kube_scheduler_leader_elect_extra_opts", retyped, at(schedulerConfig, "leaderElection")).eachKey(),
		variable("kube_scheduler_client_conn_extra_opts", retyped, at(schedulerConfig, "clientConnection")).eachKey(),
		variable("kube_scheduler_config_extra_opts", retyped, at(schedulerConfig, "")).eachKey(),
	}
	// Kubespray always gives the scheduler a file. Elsewhere the first of these variables brings it.
	file := row{rule: func(b *builder) {
		i := slices.IndexFunc(inFile, func(r row) bool { return b.get(r.name, r.kind) != nil })
		if i < 0 {
			return
		}
		const path = configDir + "/kubescheduler-config.yaml"
		g := switchedBy(inFile[i].name, sideFileFlags[schedulerConfig])
		content := typed("kubescheduler.config.k8s.io/v1", "KubeSchedulerConfiguration")
		content["clientConnection"] = map[string]any{"kubeconfig": configDir + "/scheduler.conf"}
		b.bring(g, sideFileFlags[schedulerConfig], path, merge.KeepAdopted)
		b.bring(g, at(schedulerConfig, ""), content, merge.KeepAdopted)
		b.mount(g, at(Cluster, "scheduler.extraVolumes"), volume("kubescheduler-config", path, path, true, "File"), merge.KeepAdopted)
	}}
	return slices.Concat([]row{
		variable("kube_scheduler_bind_address", text, schedulerFlag("bind-address")).or("::"),
		file,
	}, inFile)
}
