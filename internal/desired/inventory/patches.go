package inventory

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/internal/desired/merge"
)

const (
	patchesVariable = "kubeadm_patches"
	kubeletTarget   = "kubeletconfiguration"
)

var (
	patchTargets = []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", kubeletTarget, "corednsdeployment"}
	patchTypes   = []string{"strategic", "merge", "json"}
	// numberedPatch is the name of a file that a list item made.
	numberedPatch = regexp.MustCompile(`^(` + strings.Join(patchTargets, "|") + `)\d+\+(` + strings.Join(patchTypes, "|") + `)\.yaml$`)

	patchesDirs = append(bothCommands("patches.directory"), at(Init, "patches.directory"))
)

// patchFiles returns the directory and its files, or none when the variable switches patches off.
func (b *builder) patchFiles() (dir string, files map[Doc]any) {
	dir, files = cmp.Or(b.text("kubeadm_patches_dir"), configDir+"/patches"), map[Doc]any{}
	switch value := structure(b.variables[patchesVariable]).(type) {
	case map[string]any:
		if enabled, _ := boolean(value["enabled"]); enabled != true {
			break
		}
		dir = cmp.Or(merge.Text(value["dest_dir"]), dir)
		// The variables lookup reads source_dir on the controller.
		texts, _ := value["files"].(map[string]any)
		for name, text := range texts {
			files[Doc(textPrefix+path.Join(dir, path.Base(name)))] = text
		}
	case []any:
		for i, item := range value {
			fields, _ := item.(map[string]any)
			target, kind := merge.Text(fields["target"]), cmp.Or(merge.Text(fields["type"]), patchTypes[0])
			if !slices.Contains(patchTargets, target) || !slices.Contains(patchTypes, kind) || isBlank(fields["patch"]) {
				b.fail(fmt.Errorf("%s[%d] needs a patch and a target, which is one of %s; its type, if set, is one of %s", patchesVariable, i, strings.Join(patchTargets, ", "), strings.Join(patchTypes, ", ")))
			}
			files[Doc(fmt.Sprintf("%s%s%d+%s.yaml", yamlPrefix, path.Join(dir, target), i, kind))] = fields["patch"]
		}
	default:
		b.get(patchesVariable, items)
	}
	return dir, files
}

func addPatches(b *builder) {
	if b.site.Kubespray && b.site.Address == "" { // None of its files is one that kubeadm patches.
		return
	}
	dir, files := b.patchFiles()
	for _, p := range patchesDirs {
		if len(files) > 0 {
			b.set(p, patchesVariable, dir)
		} else if b.isSet(patchesVariable) {
			b.remove(p, patchesVariable)
		}
	}
	for _, file := range slices.Sorted(maps.Keys(files)) {
		b.set(at(file, ""), patchesVariable, files[file])
		if name := path.Base(file.File()); strings.HasPrefix(name, kubeletTarget) {
			b.patchKubelet(name, files[file])
		}
	}
	if !isList(b.variables[patchesVariable]) || len(files) == 0 || !b.has(Cluster) {
		return
	}
	entries, _ := fs.ReadDir(b.site.Files, strings.TrimPrefix(dir, "/")) // A missing directory has nothing stale.
	for _, entry := range entries {
		if numberedPatch.MatchString(entry.Name()) {
			b.remove(at(Doc(yamlPrefix+path.Join(dir, entry.Name())), ""), patchesVariable)
		}
	}
}

// patchKubelet applies a patch now, which kubeadm would only do at the next upgrade.
func (b *builder) patchKubelet(name string, patch any) {
	if spelled, isText := patch.(string); isText {
		patch, _ = ParseLeniently([]byte(spelled)) // kubeadm reports a bad one.
	}
	fields, isMap := patch.(map[string]any)
	switch {
	case b.site.Kubespray:
		b.warn("%s: a %s patch does not reach Kubespray's kubelets; use kubelet_config_extra_args", patchesVariable, kubeletTarget)
	case !isMap:
		b.warn("%s: %s is a JSON patch, which only reaches the kubelets of control-plane nodes, at their next upgrade; use a merge patch", patchesVariable, name)
	default:
		b.setLeaves(at(Kubelet, ""), fields)
	}
}

func (b *builder) setLeaves(p place, fields map[string]any) {
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if inner, isMap := fields[key].(map[string]any); isMap {
			b.setLeaves(p.key(key), inner)
		} else if len(p.path) > 0 || key != "apiVersion" && key != "kind" {
			b.set(p.key(key), patchesVariable, fields[key])
		}
	}
}

// choosePatchesDir passes over a directory that holds only what Kubespray left behind.
func (b *builder) choosePatchesDir() {
	dir, files := b.patchFiles()
	switch {
	case len(files) > 0:
		b.outcome.PatchesDir = dir
	case b.isSet(patchesVariable):
	case b.has(Init):
		for _, p := range patchesDirs {
			b.outcome.PatchesDir = cmp.Or(b.outcome.PatchesDir, merge.Text(b.merged(p)))
		}
	default:
		b.outcome.PatchesDir = b.text("kubeadm_patches_dir")
	}
}
