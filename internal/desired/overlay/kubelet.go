package overlay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/desired/merge"
	"github.com/kuberefit/kuberefit/internal/host/envfile"
	"github.com/kuberefit/kuberefit/internal/host/kubeletconf"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/pkg/config"
)

// flagFile is what the kubelet would start with now.
type flagFile struct {
	kubeletconf.Sources
	// asked names the flags that variables set. As in Kubespray, they beat the variables for the file.
	asked []string
	// runsInstalled is false while an interrupted or failed upgrade has left the earlier kubelet running.
	runsInstalled bool
}

// kubeadmMigrations are the flags that kubeadm takes out of its own file, by the minor version that does so.
var kubeadmMigrations = map[string]int{"container-runtime": 26, "container-runtime-endpoint": 34, "pod-infra-container-image": 35}

func (o *Overlay) readKubelet(ctx context.Context) error {
	service, err := node.KubeletService(ctx)
	if err != nil {
		return err
	}
	line, err := service.CommandLine(ctx)
	if err != nil {
		return err
	}
	sources, err := kubeletconf.Read(line, o.source.Host.KubeletConfig)
	if err == nil {
		o.offerKubelet(sources, service.Runs(o.source.Host.Binary("kubelet").Path))
	}
	return err
}

// offerKubelet shows the variables the settings that take effect, wherever they come from.
func (o *Overlay) offerKubelet(sources kubeletconf.Sources, runsInstalled bool) {
	o.flags = &flagFile{Sources: sources, runsInstalled: runsInstalled}
	o.site.Documents[inventory.KubeletFlags] = flagsTree(sources.Settable())
	trial := o.site
	trial.Version, trial.ServiceRanges = cmp.Or(trial.Version, o.source.Host.Binary("kubelet").Version), func() (string, error) { return "", errors.ErrUnsupported }
	if outcome, _ := o.source.apply(trial); outcome != nil { // The real merge reports what is wrong.
		for _, touch := range outcome.Documents[inventory.KubeletFlags].Touches {
			o.flags.asked = append(o.flags.asked, FlagOf(touch))
		}
	}
	o.site.Documents[inventory.Kubelet] = sources.Settings(o.flags.asked...)
}

func flagsTree(flags []kubeletconf.Flag) any {
	items := []any{}
	for _, flag := range flags {
		items = append(items, map[string]any{"name": flag.Name, "value": flag.Value})
	}
	return map[string]any{"flags": items}
}

// FlagOf returns the name of the kubelet's flag that a touch is for.
func FlagOf(touch merge.Touch) string {
	return kubeletconf.FlagName(strings.TrimPrefix(touch.Path.String(), "flags."))
}

// KubeletEdit is the way from the kubelet's present sources to the wanted ones.
type KubeletEdit struct {
	Present, Wanted kubeletconf.Sources
	// Files are those that must change.
	Files []File
	// reasons says, by flag, why one goes that no variable names.
	reasons map[string]string
}

// Kubelet returns what must change for the variables to take effect. On kubeadm's layout that is all that an upgrade changes.
func (o *Overlay) Kubelet() (*KubeletEdit, error) {
	edit := &KubeletEdit{Present: o.flags.Sources, Wanted: o.flags.Sources, reasons: map[string]string{}}
	flags, settings := o.Documents[inventory.KubeletFlags], o.Documents[inventory.Kubelet]
	for _, touch := range flags.Touches {
		line, err := edit.Wanted.SetFlag(FlagOf(touch), Texts(touch.Path.Get(flags.After))...)
		if err == nil {
			edit.Wanted, err = edit.Wanted.With(line)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", touch.Variable, err)
		}
	}
	for _, touch := range settings.Touches {
		next, err := edit.Wanted.Set(touch.Path, touch.Path.Get(settings.After), o.flags.asked...)
		if err != nil {
			return nil, fmt.Errorf("%s would have no effect, since %w", touch.Variable, err)
		}
		edit.advance(next, o.Attribute(inventory.Kubelet, []config.Change{{Path: touch.Path.String()}}, strings.Clone)[0].Source)
	}
	upgrades := o.source.Host.Binary("kubelet").Version != o.site.Version || !o.flags.runsInstalled
	for _, flag := range edit.Wanted.Flags() {
		since, migrates := kubeadmMigrations[flag.Name]
		// The operator's own flag of that name is not kubeadm's to take.
		if !upgrades || !migrates || o.site.Version.Minor() < since || slices.ContainsFunc(edit.Wanted.Flags(), func(other kubeletconf.Flag) bool {
			return other.Name == flag.Name && !other.IsKubeadms()
		}) || slices.Contains(o.flags.asked, flag.Name) {
			continue
		}
		next, err := edit.Wanted.MoveToFile(flag.Name)
		if err != nil {
			return nil, err
		}
		edit.advance(next, fmt.Sprintf("as kubeadm 1.%d does", since))
	}
	return edit, o.listKubeletFiles(edit)
}

func (e *KubeletEdit) advance(next kubeletconf.Sources, reason string) {
	for _, change := range diffFlags(e.Wanted.Flags(), next.Flags()) {
		e.reasons[strings.TrimPrefix(change.Path, "flags.")] = reason
	}
	e.Wanted = next
}

func diffTrees(before, after any) []config.Change {
	// Trees come from JSON, so they convert.
	old, _ := Document(before)
	current, _ := Document(after)
	return config.Diff(old, current)
}

func diffFlags(before, after []kubeletconf.Flag) []config.Change {
	// An empty value overrides the file's, so it is not the same as none.
	shown := func(flags []kubeletconf.Flag) any {
		for i := range flags {
			flags[i].Value = cmp.Or(flags[i].Value, `""`)
		}
		return flagsTree(flags)
	}
	return diffTrees(shown(before), shown(after))
}

func (o *Overlay) listKubeletFiles(edit *KubeletEdit) error {
	present := append(slices.Clone(edit.Present.Documents), edit.Present.Instance)
	for i, document := range append(slices.Clone(edit.Wanted.Documents), edit.Wanted.Instance) {
		var before any
		if known := slices.IndexFunc(present, func(d kubeletconf.Document) bool { return d.Path == document.Path }); known >= 0 {
			before = present[known].Tree
		} else if found, err := edit.Present.With(edit.Wanted.CommandLine); err == nil {
			before = found.Documents[i].Tree
		}
		if reflect.DeepEqual(before, document.Tree) {
			continue
		}
		content, err := document.Render()
		if err != nil {
			return err
		}
		changes := diffTrees(before, document.Tree)
		if len(changes) == 0 {
			changes = []config.Change{{Path: "content", Before: "earlier", After: "new"}}
		}
		for j, change := range o.Attribute(inventory.Kubelet, changes, strings.Clone) {
			for flag, reason := range edit.reasons {
				if strings.HasPrefix(change.Path+".", kubeletconf.Field(flag)+".") {
					changes[j].Source = cmp.Or(change.Source, reason)
				}
			}
			if i > 0 {
				changes[j].Path += " in " + document.Path
			}
		}
		edit.Files = append(edit.Files, File{Path: document.Path, Content: content, Changes: changes})
	}
	// The kubelet's own files come first, so that a run which is cut short loses no value that moves there from a flag.
	changes := o.Attribute(inventory.KubeletFlags, diffFlags(edit.Present.Flags(), edit.Wanted.Flags()), strings.Clone)
	for i, change := range changes {
		name := strings.TrimPrefix(change.Path, "flags.")
		changes[i].Path, changes[i].Source = "--"+name, cmp.Or(edit.reasons[name], change.Source)
	}
	for _, file := range slices.DeleteFunc(slices.Clone(edit.Wanted.Files), func(f envfile.File) bool { return slices.Contains(edit.Present.Files, f) }) {
		edit.Files, changes = append(edit.Files, File{Path: file.Path, Content: []byte(file.Text), Changes: changes}), nil
	}
	return nil
}

// Changes returns those of all files.
func (e *KubeletEdit) Changes() []config.Change {
	var changes []config.Change
	for _, file := range e.Files {
		changes = append(changes, file.Changes...)
	}
	return changes
}

// Effect returns how the settings that take effect change. A value that only moves between sources is not among them.
func (e *KubeletEdit) Effect() []config.Change {
	return diffTrees(e.Present.Settings(), e.Wanted.Settings())
}
