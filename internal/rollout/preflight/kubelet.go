package preflight

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/desired/merge"
	"github.com/kuberefit/kuberefit/internal/desired/overlay"
	"github.com/kuberefit/kuberefit/internal/host/binaries"
	"github.com/kuberefit/kuberefit/internal/host/kubeletconf"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

// kubeletCheck holds the settings that the kubelet will get to the kubelet that will get them.
type kubeletCheck struct {
	Host
	edit  *overlay.KubeletEdit
	found *findings
}

func (h Host) checkKubelet(ctx context.Context, edit *overlay.KubeletEdit, found *findings) {
	paths, _, err := binaries.Stage(ctx, h.StageDir, h.Source, h.Host.Binary("kubelet"))
	if err != nil {
		found.refuse(plan.ProgramsCheck, h.Host.Name, "%v; correct the download variables or the mirror", err)
		return
	}
	kubeletCheck{h, edit, found}.run(ctx, paths["kubelet"], measure(edit.Wanted))
}

func (k kubeletCheck) run(ctx context.Context, binary string, machine kubeletconf.Machine) {
	probe, err := openKubeletProbe(binary)
	if err == nil {
		defer probe.close()
		err = k.ask(ctx, probe)
	}
	if err != nil {
		k.found.warn(plan.FlagsCheck, k.Host.Host.Name, "unverified: the settings of kubelet %s (%s); a kubelet that rejects them is rolled back", k.Source.Version, firstLine(err))
	}
	// These are not the kubelet's own word, so what it has now is given the benefit of the doubt.
	present := kubeletconf.LateProblems(k.edit.Present.Settings(), machine)
	for _, problem := range kubeletconf.LateProblems(k.edit.Wanted.Settings(), machine) {
		if !slices.ContainsFunc(present, func(old kubeletconf.Problem) bool { return old.Text == problem.Text }) {
			k.refuse(map[bool]string{false: "would not start: ", true: "would misread a unit: "}[problem.Starts]+problem.Text, k.blameFields(problem.Fields...))
		}
	}
}

func (k kubeletCheck) refuse(text string, variables []string) {
	k.found.refuse(plan.FlagsCheck, k.Host.Host.Name, "kubelet %s %s; %s", k.Source.Version, text, correction(variables))
}

func correction(variables []string) string {
	if len(variables) == 0 {
		return "no variable sets that, so change it where `systemctl cat kubelet` leads"
	}
	return "correct " + strings.Join(slices.Compact(slices.Sorted(slices.Values(variables))), " or ")
}

// ask takes out each flag and gate that the kubelet names, so that it gets as far as the next.
func (k kubeletCheck) ask(ctx context.Context, probe *kubeletProbe) error {
	settings, args := k.edit.Wanted.Merged(), k.arguments()
	var seen []complaint
	for {
		answer, err := probe.load(ctx, settings, args)
		if err != nil {
			return err
		}
		next, rest := complaintIn(answer.failure, args)
		if next.subject == "" || slices.Contains(seen, next) {
			k.judgeUnknown(answer.unknown)
			return k.judgeFailure(ctx, probe, answer.failure, args)
		}
		seen, args = append(seen, next), rest
		k.reject(next.subject)
		if name, isFlag := strings.CutPrefix(next.subject, "--"); isFlag {
			k.refuse(next.text, k.blameFlag(name))
			continue
		}
		settings = merge.At("featureGates").Key(next.subject).Set(settings, nil)
		k.refuse(next.text, k.blameGate(next.subject))
	}
}

// arguments leaves out the drop-ins, which the probe gets merged into the file, and the flags that make a log file.
func (k kubeletCheck) arguments() []string {
	var args []string
	previous := "the binary"
	for _, flag := range k.edit.Wanted.Flags() {
		switch flag.Name {
		case "":
			k.refuse("would get a word after "+previous+" that is no flag", k.blameFlag(strings.TrimPrefix(previous, "--")))
			continue
		case "config-dir", "log-dir", "log-file":
			flag.Value = ""
		}
		args, previous = append(args, flag.String()), "--"+flag.Name
	}
	return args
}

// judgeUnknown refuses only what this run would write. The running kubelet ignores the rest too.
func (k kubeletCheck) judgeUnknown(fields []string) {
	for _, field := range fields {
		switch variables := k.blameFields(field); {
		case len(variables) == 0:
		case k.changes(field):
			k.reject(field)
			k.refuse("has no field "+field, variables)
		default:
			k.found.warn(plan.FlagsCheck, k.Host.Host.Name, "kubelet %s has no field %s, and ignores it; correct %s", k.Source.Version, field, strings.Join(variables, " or "))
		}
	}
}

func (k kubeletCheck) changes(field string) bool {
	return slices.ContainsFunc(k.edit.Effect(), func(change config.Change) bool { return overlaps(change.Path, field) })
}

func overlaps(a, b string) bool {
	a, _, _ = strings.Cut(a, "[")
	b, _, _ = strings.Cut(b, "[")
	return strings.HasPrefix(a+".", b+".") || strings.HasPrefix(b+".", a+".")
}

var (
	undecodable = regexp.MustCompile(`failed to decode: (?:json: )?(.*)`)
	invalid     = regexp.MustCompile(`^failed to validate kubelet configuration, error: (?:\[(.*)\]|(.*))$`)
	wordInText  = regexp.MustCompile(`--[\w-]+|\w+`)
)

func (k kubeletCheck) judgeFailure(ctx context.Context, probe *kubeletProbe, failure string, args []string) error {
	if undecodable.MatchString(failure) {
		if blamed, err := k.findUndecodable(ctx, probe, args); blamed || err != nil {
			return err
		}
	}
	if match := invalid.FindStringSubmatch(failure); match != nil {
		failure = match[1] + match[2]
	}
	for reason := range strings.SplitSeq(failure, "invalid configuration: ") {
		if reason = strings.TrimSuffix(reason, ", "); reason != "" {
			k.refuse("would not start: "+reason, k.blameText(reason))
		}
	}
	return nil
}

// findUndecodable shows the kubelet each changed field alone, since it stops at the first bad one and may not name it.
func (k kubeletCheck) findUndecodable(ctx context.Context, probe *kubeletProbe, args []string) (blamed bool, err error) {
	present, _ := k.edit.Present.Merged().(map[string]any)
	wanted, _ := k.edit.Wanted.Merged().(map[string]any)
	for _, field := range slices.Sorted(maps.Keys(wanted)) {
		if reflect.DeepEqual(present[field], wanted[field]) {
			continue
		}
		answer, err := probe.load(ctx, map[string]any{"apiVersion": wanted["apiVersion"], "kind": wanted["kind"], field: wanted[field]}, args)
		if err != nil {
			return blamed, err
		}
		if match := undecodable.FindStringSubmatch(answer.failure); match != nil {
			blamed = true
			k.refuse(fmt.Sprintf("cannot read %s: %s", field, match[1]), k.blameFields(field))
		}
	}
	return blamed, nil
}

func (k kubeletCheck) variablesOf(doc inventory.Doc, concerns func(merge.Touch) bool) []string {
	result := k.Overlay.Documents[doc]
	var all, changing []string
	for _, touch := range result.Touches {
		if value := touch.Path.Get(result.After); value != nil && !touch.Deleted && concerns(touch) {
			if all = append(all, touch.Variable); !merge.Same(value, touch.Path.Get(result.Before)) {
				changing = append(changing, touch.Variable)
			}
		}
	}
	// Where several could be meant, the fault is that of one which changes something.
	if len(changing) > 0 {
		return changing
	}
	return all
}

func (k kubeletCheck) blameFlag(name string) []string {
	return k.variablesOf(inventory.KubeletFlags, func(touch merge.Touch) bool { return overlay.FlagOf(touch) == name })
}

// blameFields prefers the variable of a flag, which overrides the field.
func (k kubeletCheck) blameFields(fields ...string) []string {
	among := func(path string) bool {
		return path != "" && slices.ContainsFunc(fields, func(field string) bool { return overlaps(path, field) })
	}
	if variables := k.variablesOf(inventory.KubeletFlags, func(touch merge.Touch) bool { return among(kubeletconf.Field(overlay.FlagOf(touch))) }); len(variables) > 0 {
		return variables
	}
	return k.variablesOf(inventory.Kubelet, func(touch merge.Touch) bool { return among(touch.Path.String()) })
}

func (k kubeletCheck) blameGate(gate string) []string {
	path, settings, flags := merge.At("featureGates").Key(gate), k.Overlay.Documents[inventory.Kubelet].After, k.Overlay.Documents[inventory.KubeletFlags].After
	return append(
		k.variablesOf(inventory.Kubelet, func(touch merge.Touch) bool { return path.Within(touch.Path) && path.Get(settings) != nil }),
		k.variablesOf(inventory.KubeletFlags, func(touch merge.Touch) bool {
			gates := strings.Join(overlay.Texts(touch.Path.Get(flags)), ",")
			return overlay.FlagOf(touch) == "feature-gates" && kubeletconf.WithoutGate(gates, gate) != gates
		})...,
	)
}

// blameText goes by the fields, flags and gates that a message of the kubelet's names. It capitalizes some fields.
func (k kubeletCheck) blameText(message string) []string {
	words := wordInText.FindAllString(message, -1)
	variables := k.variablesOf(inventory.Kubelet, func(touch merge.Touch) bool {
		field, _, _ := strings.Cut(touch.Path.String(), ".")
		return slices.ContainsFunc(words, func(word string) bool { return strings.EqualFold(word, field) })
	})
	for _, word := range words {
		if name, isFlag := strings.CutPrefix(word, "--"); isFlag {
			variables = append(variables, k.blameFlag(name)...)
		} else {
			variables = append(variables, k.blameGate(word)...)
		}
	}
	if len(variables) > 0 {
		return variables
	}
	// Some messages name only the bad item of a list, such as a cipher suite.
	return k.variablesOf(inventory.Kubelet, func(touch merge.Touch) bool {
		items := overlay.Texts(touch.Path.Get(k.Overlay.Documents[inventory.Kubelet].After))
		return slices.ContainsFunc(items, func(item string) bool { return slices.Contains(words, item) })
	})
}
