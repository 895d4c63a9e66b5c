package plan

import "cmp"

// runtimeSteps come before the kubelet's, which may need the new runtime.
func runtimeSteps(node Node) (steps []Step) {
	if node.Rebooted {
		steps = append(steps, Step{Action: FinishReboot, Reason: "no run has checked the node since its reboot"})
	}
	if len(node.Runtime) > 0 || node.RuntimeUnfinished {
		reason := map[bool]string{true: "its variables have changed", false: "an earlier run did not see it come up"}[len(node.Runtime) > 0]
		steps = append(steps, Step{Action: UpdateRuntime, Reason: reason, Changes: node.Runtime, Restarts: withControlPlane(node, "containerd")})
	}
	if len(node.Crictl) > 0 {
		steps = append(steps, Step{Action: InstallCrictl, Reason: "its version changes", Changes: node.Crictl})
	}
	return steps
}

// systemSteps come last, so that the boot shows that all the rest starts by itself. drained is the kubelet's reason for a drain.
func systemSteps(node Node, drained string) (steps []Step) {
	if len(node.Packages) > 0 {
		steps = append(steps, Step{Action: UpgradePackages, Reason: "system_upgrade is true", Changes: node.Packages})
	}
	reboot := Step{Action: Reboot, Reason: "system_upgrade_reboot is " + string(node.Reboots), Restarts: withControlPlane(node, "kubelet")}
	resumed := node.Cordon == OwnCordon && !node.Rebooted
	if node.Reboots != "" && (len(node.Packages) > 0 || node.OwesReboot) || node.Reboots == RebootAlways && (resumed || cmp.Or(drained, systemDrainReason(node)) != "") {
		steps = append(steps, reboot)
	}
	return steps
}

func systemDrainReason(node Node) string {
	switch {
	case len(node.Runtime) > 0 || node.RuntimeUnfinished:
		return "the container runtime changes"
	case len(node.Packages) > 0:
		return "its packages are upgraded"
	case node.OwesReboot && node.Reboots != "" || node.Reboots == RebootAlways && node.Cordon == OwnCordon && !node.Rebooted:
		return "it reboots"
	}
	return ""
}

// withControlPlane adds the node's static pods to a process whose restart may end them all at once. They are handed over in order.
func withControlPlane(node Node, process string) []string {
	restarts := []string{process}
	if node.ControlPlane != nil {
		for _, pod := range inStartOrder(node.ControlPlane.StaticPods) {
			if pod.Name != "kube-vip" {
				restarts = append(restarts, pod.Name)
			}
		}
	}
	return restarts
}
