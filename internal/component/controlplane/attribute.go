package controlplane

import (
	"strings"

	"github.com/kuberefit/kuberefit/internal/component/addons"
	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/host/staticpod"
	"github.com/kuberefit/kuberefit/pkg/config"
)

const versionVariable = "kube_version"

// attribute names the variable behind each observed change.
func attribute(d *Desired, o *Observation) {
	if d.overlay == nil {
		return
	}
	same := func(path string) string { return path }
	d.overlay.Attribute(inventory.Cluster, o.Cluster.Config, same)
	d.overlay.Attribute(inventory.SharedKubelet, o.Cluster.KubeletConfig, same)
	followsVersion := func(changes []config.Change) {
		for i, change := range changes {
			if change.Path == "image" && strings.HasSuffix(change.After, ":"+d.Upgrade.Version.String()) && !strings.HasSuffix(change.Before, ":"+d.Upgrade.Version.String()) {
				changes[i].Source = versionVariable
			}
		}
	}
	for _, addon := range o.Cluster.Addons {
		if addon.Name == addons.KubeProxy {
			followsVersion(d.overlay.Attribute(inventory.Proxy, addon.Changes, same))
		}
	}
	for _, pod := range o.Cluster.Nodes[0].ControlPlane.StaticPods {
		if pod.Name == staticpod.KubeVIP {
			d.overlay.Attribute(inventory.KubeVIP, pod.Changes, func(path string) string { return "spec.containers.kube-vip." + path })
			continue
		}
		followsVersion(d.overlay.Attribute(inventory.Cluster, pod.Changes, func(path string) string { return inConfiguration(pod.Name, path) }))
	}
}

// inConfiguration translates the path of a change in a manifest to the ClusterConfiguration's.
func inConfiguration(component, path string) string {
	args := string(argsOf[component])
	if flag, isFlag := strings.CutPrefix(path, "--"); isFlag {
		return args + "." + flag
	}
	for _, prefix := range []string{"volumeMounts.", "spec.volumes."} {
		if rest, isVolume := strings.CutPrefix(path, prefix); isVolume {
			name, _, _ := strings.Cut(rest, ".")
			return strings.TrimSuffix(args, "extraArgs") + "extraVolumes." + name
		}
	}
	if path == "image" {
		return map[bool]string{true: "etcd.local.imageTag", false: "imageRepository"}[component == staticpod.Etcd]
	}
	return path
}
