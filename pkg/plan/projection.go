package plan

import (
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/version"
)

func hopOf(c Cluster) Hop {
	hop := Hop{Config: c.Config, KubeletConfig: c.KubeletConfig, Addons: c.Addons, ControlPlanes: map[string]*ControlPlane{}, KubeletSettings: map[string][]config.Change{}}
	for _, node := range c.Nodes {
		if hop.KubeletSettings[node.Name] = node.KubeletSettings; node.ControlPlane != nil {
			hop.ControlPlanes[node.Name] = node.ControlPlane
		}
	}
	return hop
}

// onlyVersion stands in for a hop that was not compared: the images that follow Kubernetes' version change, and nothing else.
func (h Hop) onlyVersion(final, to version.Version) Hop {
	images := func(changes []config.Change) (kept []config.Change) {
		for _, change := range changes {
			if name, follows := strings.CutSuffix(change.After, ":"+final.String()); follows && change.Path == "image" && change.Before != name+":"+to.String() {
				change.After = name + ":" + to.String()
				kept = append(kept, change)
			}
		}
		return kept
	}
	hop := Hop{ControlPlanes: map[string]*ControlPlane{}}
	for _, addon := range h.Addons {
		if changes := images(addon.Changes); len(changes) > 0 {
			hop.Addons = append(hop.Addons, Addon{Name: addon.Name, Image: changes[0].After, Changes: changes})
		}
	}
	for name, state := range h.ControlPlanes {
		own := &ControlPlane{Unfinished: state.Unfinished, HoldsVIP: state.HoldsVIP, ExternalCA: state.ExternalCA}
		for _, pod := range state.StaticPods {
			own.StaticPods = append(own.StaticPods, StaticPod{Name: pod.Name, Changes: images(pod.Changes), HandEdits: pod.HandEdits})
		}
		hop.ControlPlanes[name] = own
	}
	return hop
}

// facing returns the cluster with the changes that a hop adds to those that are done.
func (c Cluster) facing(hop, done Hop) Cluster {
	c.Config, c.KubeletConfig, c.Addons, c.Nodes = since(done.Config, hop.Config), since(done.KubeletConfig, hop.KubeletConfig), slices.Clone(hop.Addons), slices.Clone(c.Nodes)
	for i, addon := range c.Addons {
		if j := slices.IndexFunc(done.Addons, func(earlier Addon) bool { return earlier.Name == addon.Name }); j >= 0 {
			c.Addons[i].Changes, c.Addons[i].RollingOut = since(done.Addons[j].Changes, addon.Changes), false
		}
	}
	for i, node := range c.Nodes {
		c.Nodes[i].KubeletSettings = since(done.KubeletSettings[node.Name], hop.KubeletSettings[node.Name])
		if compared := hop.ControlPlanes[node.Name]; compared != nil && node.ControlPlane != nil {
			state := compared.since(done.ControlPlanes[node.Name])
			state.Version, state.Unhealthy, c.Nodes[i].ControlPlane = node.ControlPlane.Version, node.ControlPlane.Unhealthy, &state
		}
	}
	return c
}

func (c ControlPlane) since(done *ControlPlane) ControlPlane {
	if done == nil {
		return c
	}
	c.Unfinished, c.ExpiringCertificates, c.StaticPods = false, nil, slices.Clone(c.StaticPods)
	c.CertificateNames, c.Switch, c.ConfigFile = since(done.CertificateNames, c.CertificateNames), since(done.Switch, c.Switch), since(done.ConfigFile, c.ConfigFile)
	for i, pod := range c.StaticPods {
		if j := slices.IndexFunc(done.StaticPods, func(earlier StaticPod) bool { return earlier.Name == pod.Name }); j >= 0 {
			c.StaticPods[i] = StaticPod{Name: pod.Name, Changes: since(done.StaticPods[j].Changes, pod.Changes)}
		}
	}
	var files []File
	for _, file := range c.Files {
		j := slices.IndexFunc(done.Files, func(earlier File) bool { return earlier.Path == file.Path })
		if j >= 0 {
			file.Changes = since(done.Files[j].Changes, file.Changes)
		}
		if j < 0 || len(file.Changes) > 0 {
			files = append(files, file)
		}
	}
	c.Files = files
	return c
}

// since returns the changes that lead from the end of one list to the end of another, where both start from the same state.
func since(done, wanted []config.Change) (changes []config.Change) {
	at := func(list []config.Change, path string) int {
		return slices.IndexFunc(list, func(change config.Change) bool { return change.Path == path })
	}
	for _, change := range wanted {
		i := at(done, change.Path)
		if i >= 0 {
			change.Before = done[i].After
		}
		if i < 0 || change.Before != change.After {
			changes = append(changes, change)
		}
	}
	for _, change := range done {
		if at(wanted, change.Path) < 0 {
			changes = append(changes, config.Change{Path: change.Path, Before: change.After, After: change.Before})
		}
	}
	return changes
}
