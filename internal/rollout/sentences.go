package rollout

import (
	"cmp"
	"strings"

	"github.com/kuberefit/kuberefit/pkg/plan"
)

var partTitles = map[plan.Pass]string{
	plan.RepairPass: "Repair", plan.StagePass: "Staging", plan.ProtectPass: "Backup", plan.NodesPass: "Labels and taints", plan.KernelPass: "Kernel settings",
	plan.EtcdPatchPass: "Preparation of etcd", plan.EtcdServicePass: "The etcd service", plan.EtcdPass: "Preparation of etcd", plan.ControlPlanePass: "Control plane",
	plan.SwitchPass: "Second restart of the API servers", plan.RewritePass: "Stored data", plan.AddonsPass: "Addons", plan.KubeletsPass: "Control-plane nodes",
}

// sentences leave out a reason that is always the same and says no more than they do.
var sentences = map[plan.Action]string{
	plan.RenewExpired:        "renew certificates, since {reason}",
	plan.Start:               "start {subject}, since {reason}",
	plan.Stage:               "fetch and verify the binaries, packages and images, which changes nothing that runs",
	plan.SnapshotEtcd:        "save a snapshot of etcd and the control plane's files, since {reason}",
	plan.Label:               "update the Node's labels",
	plan.Taint:               "update the Node's taints",
	plan.LoadModules:         "load kernel modules, since {reason}",
	plan.ReservePorts:        "reserve the NodePort range, since {reason}",
	plan.PatchEtcd:           "take {subject} to a patch release, since {reason}",
	plan.SnapshotRaft:        "have {subject} write a Raft snapshot, since {reason}",
	plan.UploadConfig:        "store the new settings in the ConfigMap {subject}",
	plan.CheckUpgrade:        "run kubeadm's checks of the versions and of the cluster's health",
	plan.RenewCertificates:   "renew the certificates of {subject} ({reason})",
	plan.ReissueCertificates: "issue certificates with the new names",
	plan.WriteFile:           "write {subject}",
	plan.Restart:             "restart {subject}, since {reason}",
	plan.RemoveFile:          "remove {subject}, since {reason}",
	plan.UpgradeApply:        "run kubeadm's migrations for the cluster",
	plan.UpgradeNode:         "run kubeadm's migrations for the node",
	plan.WriteConfigFile:     "update the node's own copy of the kubeadm configuration",
	plan.Switch:              "restart {subject} to start using what every API server accepts by now",
	plan.RewriteData:         "write the stored objects again, since {reason}",
	plan.UpdateAddon:         "roll out {subject}, since {reason}",
	plan.CordonNode:          "cordon the node, since {reason}",
	plan.Drain:               "drain the node, since {reason}",
	plan.UpdateRuntime:       "update and restart the container runtime, since {reason}",
	plan.InstallCrictl:       "install crictl",
	plan.UpdateLoadBalancer:  "restart the local load balancer {subject}, since {reason}",
	plan.InstallTools:        "install the command-line tools of the new version",
	plan.ConfigureKubelet:    "write the kubelet's new settings",
	plan.ReplaceKubelet:      "install and start the new kubelet",
	plan.RestartKubelet:      "restart the kubelet, since {reason}",
	plan.UpgradePackages:     "upgrade the OS packages, since {reason}",
	plan.Reboot:              "reboot the node, since {reason}",
	plan.FinishReboot:        "check the node, since {reason}",
	plan.Uncordon:            "uncordon the node",
	plan.RunHooks:            "run the node's hooks, since {reason}",
}

// sentenceOf says what a step does, in lower case and with no full stop.
func sentenceOf(step plan.Step) string {
	// On a node where kubeadm runs etcd, these steps have no subject.
	subject := cmp.Or(step.Subject, map[plan.Action]string{plan.PatchEtcd: "etcd", plan.SnapshotRaft: "etcd", plan.RenewCertificates: "the control plane"}[step.Action])
	return strings.NewReplacer("{subject}", subject, "{reason}", step.Reason).Replace(cmp.Or(sentences[step.Action], "{subject} ({reason})"))
}
