package overlay

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/kuberefit/kuberefit/internal/envfile"
	"github.com/kuberefit/kuberefit/internal/inventory"
	"github.com/kuberefit/kuberefit/internal/merge"
	"github.com/kuberefit/kuberefit/internal/node"
)

// flagFile is the environment file that holds the operator's kubelet flags.
type flagFile struct {
	*envfile.File
	path string
	// forNew is the variable that takes a flag which no variable has.
	forNew string
}

var unitVariable = regexp.MustCompile(`\$(\w+)`)

func (o *Overlay) readKubelet(ctx context.Context) error {
	path := o.source.Host.KubeletConfig
	text, err := os.ReadFile(path)
	if err == nil {
		o.site.Documents[inventory.Kubelet], err = inventory.ParseLeniently(text)
	}
	if _, isMap := o.site.Documents[inventory.Kubelet].(map[string]any); err == nil && !isMap {
		err = errors.New("it is empty, or no mapping")
	}
	if err != nil {
		return fmt.Errorf("the kubelet's configuration %s: %w", path, err)
	}
	service, err := node.KubeletService(ctx)
	if err != nil {
		return err
	}
	var variables []string
	for _, match := range unitVariable.FindAllStringSubmatch(service.ArgsTemplate, -1) {
		variables = append(variables, match[1])
	}
	// kubeadm's own file of flags is rewritten by its upgrades.
	paths := slices.DeleteFunc(service.EnvironmentFiles, func(path string) bool { return strings.HasSuffix(path, "/kubeadm-flags.env") })
	forNew := slices.IndexFunc(variables, func(name string) bool { return name == "KUBELET_ARGS" || name == "KUBELET_EXTRA_ARGS" })
	if forNew < 0 || len(paths) == 0 {
		if _, set := o.source.Variables["kubelet_custom_flags"]; set {
			return errors.New("kubelet_custom_flags cannot be applied: the kubelet's unit takes neither $KUBELET_ARGS nor $KUBELET_EXTRA_ARGS from an EnvironmentFile")
		}
		return nil
	}
	o.flags = &flagFile{path: paths[len(paths)-1], forNew: variables[forNew]}
	if text, err = os.ReadFile(o.flags.path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	o.flags.File = envfile.Parse(string(text), variables)
	flags := []any{}
	for _, flag := range o.flags.Flags() {
		flags = append(flags, map[string]any{"name": flag.Name, "value": flag.Value})
	}
	o.site.Documents[inventory.KubeletFlags] = map[string]any{"flags": flags}
	return nil
}

// KubeletPaths returns the files that the kubelet takes its settings from.
func (o *Overlay) KubeletPaths() []string {
	if o.flags == nil {
		return []string{o.source.Host.KubeletConfig}
	}
	return []string{o.source.Host.KubeletConfig, o.flags.path}
}

// KubeletFiles returns those of them that must change.
func (o *Overlay) KubeletFiles() ([]File, error) {
	var files []File
	if result := o.Documents[inventory.Kubelet]; result.Changed() {
		content, err := yaml.Marshal(result.After)
		if err != nil {
			return nil, err
		}
		files = append(files, File{Path: o.source.Host.KubeletConfig, Content: content, Changes: o.Changes(inventory.Kubelet)})
	}
	result := o.Documents[inventory.KubeletFlags]
	if !result.Changed() {
		return files, nil
	}
	edited := *o.flags.File
	for _, touch := range result.Touches {
		if wanted := touch.Path.Get(result.After); !merge.Same(wanted, touch.Path.Get(result.Before)) {
			edited.Set(o.flags.forNew, strings.TrimPrefix(touch.Path.String(), "flags."), Texts(wanted)...)
		}
	}
	changes := o.Changes(inventory.KubeletFlags)
	for i := range changes {
		changes[i].Path = "--" + strings.TrimPrefix(changes[i].Path, "flags.")
	}
	return append(files, File{Path: o.flags.path, Content: []byte(edited.String()), Changes: changes}), nil
}
