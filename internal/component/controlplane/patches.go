package controlplane

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/internal/host/cri"
	"github.com/kuberefit/kuberefit/internal/host/kubeadm"
	"github.com/kuberefit/kuberefit/internal/host/staticpod"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// patchError is the fault of one file among kubeadm's patches.
type patchError struct{ dir, name, problem string }

func (e *patchError) Error() string {
	return fmt.Sprintf("the patch %s %s", filepath.Join(e.dir, e.name), e.problem)
}

// patchReasons are the parts of kubeadm's errors that may be shown. The rest quotes the whole patch or manifest.
var patchReasons = regexp.MustCompile(`yaml: line \d+: [^\n]*|could not convert patch to JSON|does not contain declared merge key: \w+|` +
	`\w+ operation does not apply: doc is missing \w+: [\w/~.-]*|testing value [\w/~.-]+ failed|unknown or missing patch type[^\n]*|` +
	`cannot unmarshal [a-z]+ into Go (?:struct field|value of type) [\w.]+(?: of type [\w.]+)?|is not a v1 Pod with a container`)

// renderPatched is kubeadm's dry run. When a patch is to blame for its failure, the error names that patch.
func renderPatched(ctx context.Context, tool *kubeadm.Tool, local config.File) (staticpod.Set, error) {
	rendered, err := tool.Render(ctx, local)
	if patchProblem(rendered, err) == "" {
		return rendered, nil
	}
	if fault := findPatch(ctx, local, func(trial config.File) string { return patchProblem(tool.Render(ctx, trial)) }); fault != nil {
		return nil, fault
	}
	return rendered, err
}

// patchProblem also covers what kubeadm writes without complaint and the kubelet would not run as the component.
func patchProblem(rendered staticpod.Set, err error) string {
	if err != nil {
		reason := "check its YAML, its type and its fields"
		if found := patchReasons.FindAllString(err.Error(), -1); found != nil {
			reason = found[len(found)-1]
		}
		return "cannot be applied by kubeadm (" + reason + "); correct it or remove it"
	}
	for _, component := range staticpod.Components {
		if m := rendered[component]; m != nil && slices.Contains(m.Images(), "") {
			return fmt.Sprintf("leaves a container of %s without an image; the component's own container is named %[1]s, and a merge patch replaces the whole list", component)
		}
	}
	return ""
}

// findPatch adds the patches one by one, in kubeadm's order, and returns the one from which on there is a problem.
// It returns nil when there is one without any patch.
func findPatch(ctx context.Context, local config.File, problemOf func(config.File) string) error {
	dir := local.Find(config.Init).Text("patches", "directory")
	entries, _ := os.ReadDir(dir) // kubeadm reports a missing one.
	if len(entries) == 0 {
		return nil
	}
	trial, err := os.MkdirTemp("", "kuberefit-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(trial)
	local = local.Clone()
	if err := local.Find(config.Init).Set(trial, "patches", "directory"); err != nil {
		return err
	}
	if problemOf(local) != "" {
		return nil
	}
	var fault error
	for _, entry := range entries {
		if entry.IsDir() {
			continue
		}
		text, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		if err == nil {
			err = os.WriteFile(filepath.Join(trial, entry.Name()), text, 0o600)
		}
		if err != nil {
			return err
		}
		// A later patch may put right what an earlier one did.
		if problem := problemOf(local); problem == "" {
			fault = nil
		} else if fault == nil {
			fault = &patchError{dir, entry.Name(), problem}
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return fault
}

// checkCoreDNSPatches tries what kubeadm would otherwise apply only after the whole control plane has moved.
func checkCoreDNSPatches(ctx context.Context, tool kubeadm.Tool, local config.File) error {
	entries, _ := os.ReadDir(local.Find(config.Init).Text("patches", "directory")) // There may be none.
	problemOf := func(trial config.File) string {
		return patchProblem(nil, tool.RunWith(ctx, trial, "init", "phase", "addon", "coredns", "--print-manifest"))
	}
	if !slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return strings.HasPrefix(entry.Name(), "corednsdeployment") }) || problemOf(local) == "" {
		return nil
	}
	return findPatch(ctx, local, problemOf)
}

// checkPinnedImages refuses an upgrade that a patch would keep a component out of.
func checkPinnedImages(ctx context.Context, tool *kubeadm.Tool, local config.File, present, rendered staticpod.Set, stored, target version.Version) error {
	components := staticpod.Components[1:]
	// The stored version is the target already once the first node is done.
	if stored == target && !slices.ContainsFunc(components, func(name string) bool {
		return present[name] != nil && !present[name].Version().IsZero() && present[name].Version().Less(target) && rendered[name].Version() == target
	}) {
		return nil
	}
	var faults []error
	for _, name := range components {
		pinned := func(set staticpod.Set, err error) string {
			if err != nil || isOfRelease(set[name], target) || set[name].Version().IsZero() && (present[name] == nil || present[name].Image() != set[name].Image()) {
				return ""
			}
			return fmt.Sprintf("pins %s to the image %s, so it would not be upgraded to %s; give the patch that version, or take the image out of it", name, set[name].Image(), target)
		}
		if pinned(rendered, nil) != "" {
			faults = append(faults, findPatch(ctx, local, func(trial config.File) string { return pinned(tool.Render(ctx, trial)) }))
		}
	}
	return errors.Join(faults...)
}

// isOfRelease allows a vendor's suffix, as in v1.34.3-fips.
func isOfRelease(m *staticpod.Manifest, release version.Version) bool {
	return m.Version() == release || strings.HasPrefix(strings.TrimPrefix(cri.Tag(m.Image()), "v"), release.Bare()+"-")
}

// namePatches has errors name each patch as the operator knows it, and not by the copy that kubeadm was given.
func (d *Desired) namePatches(err error) error {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, each := range joined.Unwrap() {
			_ = d.namePatches(each)
		}
	} else if fault, ok := errors.AsType[*patchError](err); ok && d.overlay != nil {
		fault.dir = d.overlay.PatchesDir
		for doc, result := range d.overlay.Documents {
			if doc.File() == filepath.Join(fault.dir, fault.name) && result.After != nil && len(result.Touches) > 0 {
				fault.problem += " [" + result.Touches[0].Variable + "]"
			}
		}
	}
	return err
}
