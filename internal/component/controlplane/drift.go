package controlplane

import (
	"context"
	"maps"
	"slices"

	"github.com/kuberefit/kuberefit/internal/desired/merge"
	"github.com/kuberefit/kuberefit/internal/host/staticpod"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/mask"
)

// Drift is a flag on which the places that hold it disagree. A value is empty where the flag is absent.
type Drift struct {
	Component string `json:"component"`
	Flag      string `json:"flag"`
	Inventory string `json:"inventory"`
	// File is nil on a node without Kubespray's kubeadm-config.yaml, and Process while the component is down.
	File      *string `json:"file,omitempty"`
	ConfigMap string  `json:"config_map"`
	Manifest  string  `json:"manifest"`
	Process   *string `json:"process,omitempty"`
}

// masked returns the drift as it may be shown.
func (d Drift) masked() Drift {
	for _, value := range []*string{&d.Inventory, d.File, &d.ConfigMap, &d.Manifest, d.Process} {
		if value != nil {
			*value = mask.Value("--"+d.Flag, *value)
		}
	}
	d.Flag = mask.Name(d.Flag)
	return d
}

func lastValues(document *config.Document, component config.Component) map[string]string {
	values := map[string]string{}
	for _, arg := range document.Args(component) {
		values[arg.Name] = arg.Value
	}
	return values
}

func (n *Node) findDrift(ctx context.Context, d *Desired, o *Observation) error {
	stored, err := n.withOwnFields(n.Stored)
	if err != nil || d.overlay == nil {
		return err
	}
	for _, name := range staticpod.Components {
		if n.Present[name] == nil || o.rendered[name] == nil {
			continue
		}
		process, err := n.Pods.Process(ctx, n.Present[name])
		if err != nil {
			return err
		}
		file := d.presentFile.Find(config.Cluster)
		inFile, inConfigMap, configured := lastValues(file, argsOf[name]), lastValues(stored, argsOf[name]), lastValues(d.Local.Find(config.Cluster), argsOf[name])
		inManifest, wanted := n.Present[name].Flags(), o.rendered[name].Flags()
		all := maps.Clone(inManifest)
		maps.Copy(all, inFile)
		maps.Copy(all, inConfigMap)
		for _, flag := range slices.Sorted(maps.Keys(all)) {
			drift := Drift{Component: name, Flag: flag, Inventory: wanted[flag], ConfigMap: inConfigMap[flag], Manifest: inManifest[flag]}
			// kubeadm and patches add flags of their own, so a manifest is off only if rendering would change it.
			pending := !merge.Same(drift.Manifest, drift.Inventory)
			differs := pending && drift.ConfigMap != "" && !merge.Same(drift.ConfigMap, drift.Manifest) || o.handEdited(name, flag)
			differs = differs && !d.overlay.Wants.Identity.SameButForHost(drift.Manifest, drift.ConfigMap)
			if file != nil {
				drift.File = new(inFile[flag])
				differs = differs || !merge.Same(*drift.File, drift.ConfigMap) && !d.overlay.Wants.Identity.SameButForHost(configured[flag], drift.ConfigMap)
			}
			if process != nil && len(process.Flags) > 0 {
				drift.Process = new(process.Flags[flag])
				differs = differs || *drift.Process != drift.Manifest && !slices.Contains([]byte(drift.Manifest), '$')
			}
			if differs {
				o.Drift = append(o.Drift, drift.masked())
			}
		}
	}
	return nil
}

func (o *Observation) handEdited(component, flag string) bool {
	for _, pod := range o.Cluster.Nodes[0].ControlPlane.StaticPods {
		if pod.Name == component && slices.ContainsFunc(pod.HandEdits, func(edit config.Change) bool { return edit.Path == "--"+flag }) {
			return true
		}
	}
	return false
}
