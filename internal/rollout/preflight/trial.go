package preflight

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/internal/desired/overlay"
	"github.com/kuberefit/kuberefit/internal/host/staticpod"
	"github.com/kuberefit/kuberefit/internal/rollout/rehearsal"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

// trial is a control-plane component as it runs and as it will. Either start may lack its binary.
type trial struct {
	pod           plan.StaticPod
	present, next rehearsal.Start
	edits         []edit
	// current is true when the running process has read the files as they are now.
	current bool
	// reject is told what the new binary complains of.
	reject func(subjects ...string)
}

func newTrial(pod plan.StaticPod, present, next *staticpod.Manifest, files []overlay.File) trial {
	t := trial{pod: pod, reject: func(...string) {}, present: rehearsal.Start{Manifest: present}, next: rehearsal.Start{Manifest: next, Files: map[string][]byte{}}, edits: editsOf("", pod.Changes)}
	for _, file := range files {
		if t.next.Files[file.Path] = file.Content; t.next.Sees(file.Path) {
			t.edits = append(t.edits, editsOf(filepath.Base(file.Path), file.Changes)...)
		}
	}
	return t
}

func isImage(change config.Change) bool { return change.Path == "image" }

func (t trial) sameVersion() bool {
	return t.present.Manifest != nil && t.present.Manifest.Version() == t.next.Manifest.Version()
}

// run returns why the component would not start. An error means that this is not known.
func (t trial) run(ctx context.Context) (refusals []string, err error) {
	for _, problem := range t.next.MissingFiles(t.present.Manifest) {
		refusals = append(refusals, t.refusal(rehearsal.WouldNotStart+problem))
	}
	if t.next.Binary == "" {
		return refusals, nil
	}
	complaints, err := ask(ctx, t.next.Binary, t.next.Manifest.Command()[1:], "--version")
	if err == nil && t.pod.Name == staticpod.APIServer {
		var more []complaint
		more, err = unknownPlugins(ctx, t.next.Binary, t.next.Manifest.Flags())
		complaints = append(complaints, more...)
	}
	for _, each := range complaints {
		// The running etcd stands in for a new one, on the flags that it knows.
		if t.pod.Name == staticpod.Etcd && !t.sameVersion() && strings.HasPrefix(each.text, "has no") {
			t.next.Omit = append(t.next.Omit, strings.TrimPrefix(each.subject, "--"))
		} else {
			t.reject(each.subject)
			refusals = append(refusals, each.text+"; "+remedy(each.subject, t.editsNaming(each.subject)))
		}
	}
	if err != nil || len(refusals) > 0 {
		return refusals, err
	}
	reason, err := t.next.Run(ctx)
	if reason == "" {
		return nil, err
	}
	// Settings that a component is running with can only fail for the sandbox's sake, unless a file has gone since.
	if t.present.Binary != "" && t.current && !strings.Contains(reason, "no such file") {
		if same, _ := t.present.Run(ctx); same == reason {
			return nil, errors.New("in a sandbox it fails with its present settings too: " + strings.TrimPrefix(reason, rehearsal.WouldNotStart))
		}
	}
	return []string{t.refusal(reason)}, nil
}

func (t trial) refusal(reason string) string {
	return reason + "; " + remedy(reason, t.edits)
}

// editsNaming keeps a flag or gate that a new version has dropped from being laid to an unrelated variable.
func (t trial) editsNaming(subject string) []edit {
	return slices.DeleteFunc(slices.Clone(t.edits), func(e edit) bool { return e.Path != subject && !strings.Contains(e.After, subject) })
}
