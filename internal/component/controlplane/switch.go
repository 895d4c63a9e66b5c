package controlplane

import (
	"context"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/kuberefit/kuberefit/internal/component/rewrite"
	"github.com/kuberefit/kuberefit/internal/desired/encryption"
	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/desired/overlay"
	"github.com/kuberefit/kuberefit/internal/host/staticpod"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

const encryptionFlag = "encryption-provider-config"

// switchOver is what the API server gets in the second phase.
type switchOver struct {
	manifest *staticpod.Manifest
	// keys is the encryption file, whose path is "" if that does not switch, and resources are those that it writes anew.
	keys      overlay.File
	resources []string
}

// holdBack splits off what other API servers must accept first. The observation is left with the first phase.
func (n *Node) holdBack(ctx context.Context, d *Desired, o *Observation) (err error) {
	present, state := n.Present[staticpod.APIServer], o.Cluster.Nodes[0].ControlPlane
	if o.later.manifest, err = keepTokens(present, o.rendered[staticpod.APIServer], d.overlay.Wants.Pruned); err != nil {
		return err
	}
	if o.rendered[staticpod.APIServer], err = stillSigningAs(present, o.later.manifest); err != nil {
		return err
	}
	if before, after := o.rendered[staticpod.APIServer].Values(issuerFlag), o.later.manifest.Values(issuerFlag); !slices.Equal(before, after) {
		state.Switch = append(state.Switch, config.Change{Path: "the issuer of new tokens", Before: before[0], After: after[0]})
	}
	if err := n.holdBackKeys(d, o); err != nil {
		return err
	}
	o.Cluster.Unrewritten, err = rewrite.Owed(ctx, n.Client, o.later.resources...)
	return err
}

// keysOf returns the file that a manifest names, as it will be once these files are written.
func keysOf(m *staticpod.Manifest, files []overlay.File) (path string, keys *encryption.Config, err error) {
	if m.Flag(encryptionFlag) == "" {
		return "", nil, nil
	}
	path = m.HostPath(m.Flag(encryptionFlag))
	text, _ := os.ReadFile(path) // Preflight reports one that is missing.
	if i := slices.IndexFunc(files, func(file overlay.File) bool { return file.Path == path }); i >= 0 {
		text = files[i].Content
	}
	tree, err := inventory.ParseLeniently(text)
	if err == nil {
		keys, err = encryption.From(tree)
	}
	if err != nil {
		return path, nil, fmt.Errorf("%s: %w", path, err)
	}
	return path, keys, nil
}

func (n *Node) holdBackKeys(d *Desired, o *Observation) error {
	_, running, err := keysOf(n.Present[staticpod.APIServer], nil)
	if err != nil {
		return err
	}
	path, wanted, err := keysOf(o.later.manifest, d.files)
	resources := running.Switching(wanted)
	refuse := func(format string, args ...any) {
		d.overlay.Findings = append(d.overlay.Findings, plan.Finding{Check: plan.FlagsCheck, Node: n.Host.Name, Blocking: true, Message: fmt.Sprintf(format, args...)})
	}
	switch unreadable := running.Unreadable(wanted); {
	case err != nil:
		return err
	case path == "" && len(wanted.Switching(running)) > 0:
		refuse("without --%s the stored %s could not be read; keep the flag", encryptionFlag, strings.Join(wanted.Switching(running), ", "))
		return nil
	case d.overlay.KeyDigest == "" && len(unreadable) > 0: // The file is the operator's.
		refuse("%s writes %s with a key that the running API servers lack; put their present provider first in it (identity, if they have none), run, and then put the new one first", path, strings.Join(unreadable, ", "))
		return nil
	case d.overlay.KeyDigest == "" || len(resources) == 0:
		return nil
	}
	state, source := o.Cluster.Nodes[0].ControlPlane, "kube_encrypt_secret_data"
	for _, resource := range resources {
		state.Switch = append(state.Switch, config.Change{Path: resource, Before: "written as before", After: "written with the new key", Source: source})
	}
	d.overlay.Findings = append(d.overlay.Findings, plan.Finding{Check: plan.EncryptionCheck, Node: n.Host.Name,
		Message: "data will be written with a new encryption key, which is in " + path + "; keep a copy of that file after the run, since no snapshot of etcd can be read without it"})
	o.later.keys, o.later.resources = overlay.File{Path: path}, resources
	if o.later.keys.Content, err = yaml.Marshal(wanted); err != nil {
		return err
	}
	first := overlay.File{Path: path, Changes: []config.Change{{Path: strings.Join(resources, ", "), After: "can be read with the new key", Source: source}}}
	d.files = slices.DeleteFunc(d.files, func(file overlay.File) bool { return file.Path == path })
	if _, onDisk, _ := keysOf(o.later.manifest, nil); !reflect.DeepEqual(onDisk.Tree(), running.Accepting(wanted).Tree()) {
		first.Content, err = yaml.Marshal(running.Accepting(wanted))
		d.files = append(d.files, first)
	}
	return err
}

// switchOver restarts the API server once more. Its first phase can read all that it then writes, so it may be rolled back.
func (r *run) switchOver(ctx context.Context) error {
	later := r.observed.later
	if err := rewrite.Owe(ctx, r.Client, later.resources); err != nil {
		return err
	}
	if later.keys.Path != "" {
		if err := r.written.Write(later.keys.Path, later.keys.Content); err != nil {
			return err
		}
	}
	return r.swap(ctx, staticpod.Set{staticpod.APIServer: later.manifest})
}
