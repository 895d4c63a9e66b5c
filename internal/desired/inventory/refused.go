package inventory

import (
	"github.com/kuberefit/kuberefit/pkg/plan"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// refusedRows are the variables that ask for what the wanted version of Kubernetes cannot do.
func refusedRows() []row {
	return []row{
		rule(refusePodSecurityPolicy, "Refused from Kubernetes 1.25, which has no PodSecurityPolicy.", "podsecuritypolicy_enabled"),
		rule(refuseOtherKubeadm, "Refused unless it is `kube_version`, since each kubeadm upgrades to its own version.", "kubeadm_version").onEveryNode(),
		rule(refuseBuiltInCloud, "A provider that is built into Kubernetes is refused for a version that no longer has it.", "cloud_provider").onEveryNode(),
	}
}

func refusePodSecurityPolicy(b *builder) {
	if b.site.Version.Minor() >= 25 && b.isOn("podsecuritypolicy_enabled") {
		b.refuse(plan.VariableCheck, "podsecuritypolicy_enabled is true, and Kubernetes %s has no PodSecurityPolicy; move to Pod Security admission and set it to false", b.site.Version)
	}
}

func refuseOtherKubeadm(b *builder) {
	if !b.site.Downloads || b.site.Passing {
		return
	}
	if wanted, err := version.Parse(b.text("kubeadm_version")); err == nil && wanted != b.site.Version {
		b.refuse(plan.VariableCheck, "kubeadm_version is %s, and Kubernetes %s needs the kubeadm of the same version; delete the variable", wanted, b.site.Version)
	}
}

// cloudRemovedIn has the first minor version without each built-in provider.
var cloudRemovedIn = map[string]int{"openstack": 26, "aws": 27, "azure": 30, "vsphere": 30, "gce": 31}

// refuseBuiltInCloud goes by the running kubelet too, since Kubespray 2.27 and later write no such provider.
func refuseBuiltInCloud(b *builder) {
	provider := b.text("cloud_provider")
	if since, builtIn := cloudRemovedIn[provider]; builtIn && b.site.Version.Minor() >= since && b.presentText(kubeletFlag("cloud-provider")) == provider {
		b.refuse(plan.VariableCheck, "cloud_provider is %s, which Kubernetes has not included since 1.%d; move to its external cloud controller manager first", provider, since)
	}
}
