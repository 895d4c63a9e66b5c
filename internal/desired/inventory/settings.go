// Package inventory gives Kubespray's variables their meaning.
package inventory

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/kuberefit/kuberefit/internal/health"
	"github.com/kuberefit/kuberefit/internal/visit/window"
	"github.com/kuberefit/kuberefit/pkg/plan"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// DefaultTimeout bounds each wait for a component, unless the user says otherwise.
const DefaultTimeout = 5 * time.Minute

// Settings are the variables that steer a run, as opposed to those of the [Overlay], which describe the cluster.
type Settings struct {
	Version version.Version `json:"kube_version"`
	// Via names the releases on the way to it.
	Via    []version.Version `json:"refit_via"`
	BinDir string            `json:"bin_dir"`

	Downloads
	Software
	RebootTimeout time.Duration `json:"refit_reboot_timeout"`
	// RestoreBackup and RollBackConfirm are for the playbooks that restore one.
	RestoreBackup   string `json:"refit_restore_backup"`
	RollBackConfirm string `json:"refit_roll_back_confirm"`

	PatchesDir            string   `json:"kubeadm_patches_dir"`
	RenewCertificates     *bool    `json:"kubeadm_upgrade_auto_cert_renewal"`
	IgnorePreflightErrors []string `json:"kubeadm_ignore_preflight_errors"`
	InitSkipPhases        []string `json:"kubeadm_init_phases_skip"`
	NodeSkipPhases        []string `json:"kubeadm_upgrade_node_phases_skip"`
	BaseInitSkipPhases    []string `json:"kubeadm_init_phases_skip_default"`
	BaseNodeSkipPhases    []string `json:"kubeadm_upgrade_node_phases_skip_default"`
	ProxyReplacement

	Draining

	Serial           []window.Share          `json:"serial"`
	Window           window.Share            `json:"refit_window"`
	WindowPerZone    window.Share            `json:"refit_window_per_zone"`
	WindowPerGroup   map[string]window.Share `json:"refit_window_per_group"`
	Canary           bool                    `json:"refit_canary"`
	FailureTolerance window.Share            `json:"refit_failure_tolerance"`

	RefuseUntilReady bool `json:"refit_refuse_until_ready"`

	health.Rules

	Steering
	BackupsKept int `json:"refit_backups_kept"`

	HooksBeforeDrain    []string `json:"refit_hooks_before_drain"`
	HooksWhileDrained   []string `json:"refit_hooks_while_drained"`
	PostUpgradeHooks    []string `json:"post_upgrade_hooks"`
	HooksBeforeUncordon []string `json:"refit_hooks_before_uncordon"`
	HooksAfterUncordon  []string `json:"refit_hooks_after_uncordon"`
	HooksBeforeWorkers  []string `json:"refit_hooks_before_workers"`

	// RunID is set by the playbook while it holds the cluster's lock.
	RunID string `json:"refit_run_id"`

	// The roles and the action plugins read these. They are here so that a mistyped name is refused.
	PlanFile           string `json:"refit_plan_file"`
	PlanMarkdownFile   string `json:"refit_plan_markdown_file"`
	ApprovedPlan       string `json:"refit_approved_plan"`
	ReportFile         string `json:"refit_report_file"`
	ReportMarkdownFile string `json:"refit_report_markdown_file"`
	ModuleCacheDir     string `json:"refit_module_cache_dir"`
	LeastPrivilege     bool   `json:"refit_kube_vip_least_privilege"`
	// Prune is read from the overlay.
	Prune []string `json:"refit_prune"`
}

// Steering holds the variables that hold for the whole run. Those of the host that makes the API calls count.
type Steering struct {
	Timeout         time.Duration `json:"refit_timeout"`
	Waive           []string      `json:"refit_waive,omitempty" module:"choices=version|skew|health|hand-edit|etcd-version|immutable|variable|certificates|unreachable|etcd-health|flags|programs|removed-api|drain|disk|clock|host|limit|unmanaged-pod|endpoint|runtime"`
	Snapshot        bool          `json:"refit_etcd_snapshot"`
	BackupCopyDir   string        `json:"refit_backup_copy_dir,omitempty"`
	Deadline        string        `json:"refit_deadline,omitempty"`
	PreferDoneNodes bool          `json:"refit_prefer_done_nodes"`
	FailOnDrift     bool          `json:"refit_fail_on_drift,omitempty"`
	Tags            []string      `json:"ansible_run_tags,omitempty"`
	SkipTags        []string      `json:"ansible_skip_tags,omitempty"`
}

// ProxyReplacement holds the variables by which Kubespray knows that kube-proxy is not wanted.
type ProxyReplacement struct {
	RemoveKubeProxy bool   `json:"kube_proxy_remove"`
	NetworkPlugin   string `json:"kube_network_plugin"`
	ByCalico        bool   `json:"calico_bpf_enabled"`
	ByCilium        string `json:"cilium_kube_proxy_replacement"`
	ByKubeRouter    bool   `json:"kube_router_run_service_proxy"`
}

func (r ProxyReplacement) replacesKubeProxy() bool {
	byCilium, _ := boolean(r.ByCilium) // It also takes words such as partial.
	return r.RemoveKubeProxy || map[string]bool{"calico": r.ByCalico, "cilium": byCilium == true || r.ByCilium == "strict", "kube-router": r.ByKubeRouter}[cmp.Or(r.NetworkPlugin, "calico")]
}

// Defaults returns the settings of an inventory that sets nothing.
func Defaults() Settings {
	return Settings{
		Downloads: defaultDownloads(), Draining: defaultDraining(),
		Steering: Steering{Timeout: DefaultTimeout, Snapshot: true, PreferDoneNodes: true}, RebootTimeout: 15 * time.Minute, BackupsKept: 3, Canary: true, RefuseUntilReady: true,
	}
}

// SettingNames returns the variables that [Settings] holds.
func SettingNames() []string { return namesOf[Settings]() }

func namesOf[T any]() []string {
	var names []string
	for _, field := range reflect.VisibleFields(reflect.TypeFor[T]()) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			names = append(names, name)
		}
	}
	return names
}

// skipPhases returns every kubeadm phase that the inventory skips.
func (s Settings) skipPhases() []string {
	phases := slices.Concat(s.InitSkipPhases, s.NodeSkipPhases, s.BaseInitSkipPhases, s.BaseNodeSkipPhases)
	if s.replacesKubeProxy() {
		phases = append(phases, "addon/kube-proxy")
	}
	return phases
}

// Waived returns the checks whose refusals become warnings.
func (s Steering) Waived() []plan.Check {
	var checks []plan.Check
	for _, name := range s.Waive {
		checks = append(checks, plan.Check(name))
	}
	return checks
}
