package inventory

import "github.com/kuberefit/kuberefit/pkg/config"

// flagVariable is a variable whose value is a flag of some components. A list is joined with commas.
type flagVariable struct {
	name, flag string
	components []config.Component
}

var (
	apiServer  = []config.Component{config.APIServerArgs}
	controller = []config.Component{config.ControllerManagerArgs}
	scheduler  = []config.Component{config.SchedulerArgs}
	etcd       = []config.Component{config.EtcdArgs}
	allThree   = []config.Component{config.APIServerArgs, config.ControllerManagerArgs, config.SchedulerArgs}
)

// flagVariables is in order of precedence: a later one that is not empty wins.
var flagVariables = []flagVariable{
	{"kube_profiling", "profiling", allThree},
	{"tls_min_version", "tls-min-version", allThree},
	{"tls_cipher_suites", "tls-cipher-suites", allThree},
	{"kube_feature_gates", "feature-gates", allThree},

	{"kube_apiserver_feature_gates", "feature-gates", apiServer},
	{"kube_apiserver_node_port_range", "service-node-port-range", apiServer},
	{"kube_apiserver_request_timeout", "request-timeout", apiServer},
	{"kube_apiserver_etcd_compaction_interval", "etcd-compaction-interval", apiServer},
	{"kube_apiserver_pod_eviction_not_ready_timeout_seconds", "default-not-ready-toleration-seconds", apiServer},
	{"kube_apiserver_pod_eviction_unreachable_timeout_seconds", "default-unreachable-toleration-seconds", apiServer},
	{"kube_apiserver_enable_admission_plugins", "enable-admission-plugins", apiServer},
	{"kube_apiserver_disable_admission_plugins", "disable-admission-plugins", apiServer},
	{"kube_api_aggregator_routing", "enable-aggregator-routing", apiServer},
	{"kube_api_runtime_config", "runtime-config", apiServer},
	{"kubelet_preferred_address_types", "kubelet-preferred-address-types", apiServer},
	{"event_ttl_duration", "event-ttl", apiServer},

	{"kube_controller_feature_gates", "feature-gates", controller},
	{"kube_controller_node_monitor_grace_period", "node-monitor-grace-period", controller},
	{"kube_controller_node_monitor_period", "node-monitor-period", controller},
	{"kube_controller_terminated_pod_gc_threshold", "terminated-pod-gc-threshold", controller},
	{"kube_controller_manager_leader_elect_lease_duration", "leader-elect-lease-duration", controller},
	{"kube_controller_manager_leader_elect_renew_deadline", "leader-elect-renew-deadline", controller},

	{"kube_scheduler_feature_gates", "feature-gates", scheduler},

	{"etcd_metrics", "metrics", etcd},
	{"etcd_election_timeout", "election-timeout", etcd},
	{"etcd_heartbeat_interval", "heartbeat-interval", etcd},
	{"etcd_compaction_retention", "auto-compaction-retention", etcd},
	{"etcd_snapshot_count", "snapshot-count", etcd},
	{"etcd_quota_backend_bytes", "quota-backend-bytes", etcd},
	{"etcd_max_request_bytes", "max-request-bytes", etcd},
	{"etcd_log_level", "log-level", etcd},
}

// extraArgVariables are maps of flags. They beat the variables above.
var extraArgVariables = []struct {
	name      string
	component config.Component
}{
	{"kube_kubeadm_apiserver_extra_args", config.APIServerArgs},
	{"kube_kubeadm_controller_extra_args", config.ControllerManagerArgs},
	{"kube_kubeadm_scheduler_extra_args", config.SchedulerArgs},
	{"etcd_extra_vars", config.EtcdArgs},
}

const etcdVersionVariable = "etcd_version"
