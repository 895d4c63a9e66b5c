package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/internal/host/staticpod"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

// mostVariants is how many forms of one step or one setting a screen shows.
const mostVariants = 3

// foldedStep is one step on all the nodes of a round that have it for the same reason.
type foldedStep struct {
	sentence string
	steps    []plan.Step
}

func (f *foldedStep) nodes() (nodes []string) {
	for _, step := range f.steps {
		nodes = append(nodes, step.Node)
	}
	return withoutRepeats(nodes)
}

// parts has an item for each round.
func (p Preview) parts(m medium) (parts []item) {
	settings, schedule := changeWriter{medium: m, elsewhere: indexChanges(p.Steps)}, p.Window
	// A screen does not spell out again the steps of an earlier version, nor a document the changes of an earlier part.
	spelled, listedIn := map[string]bool{}, map[string]int{}
	for _, round := range p.Rounds {
		nodes := nodesOfRound(round)
		part := item{text: partTitle(round, nodes, m)}
		if settings.version = cmp.Or(round.Hop, p.To); round.Pace == plan.Window {
			part.items, schedule = plain(describeSchedule(schedule, m)), nil
		}
		var repeats []*foldedStep
		flush := func() {
			if len(repeats) > 0 {
				part.items, repeats = append(part.items, item{text: "As above: " + stepNames(repeats) + "."}), nil
			}
		}
		for _, f := range fold(round, m) {
			literal, unshown := settings.describe(f)
			if round.Pass == plan.KubeletsPass && restartsStaticPods(f.steps[0]) {
				unshown = append(unshown, "the control plane's static pods restart once more around it")
			}
			each := item{text: f.text(nodes, unshown, m), literal: literal}
			step, changes := fmt.Sprint(round.Pass, round.Pace, each.text), f.sentence+strings.Join(literal, "\n")
			switch {
			case m == onScreen && len(literal) == 0 && spelled[step]:
				repeats = append(repeats, f)
				continue
			case m == inDocument && len(literal) > 0 && listedIn[changes] > 0:
				each = item{text: fmt.Sprintf("%s The changes are as in part %d.", each.text, listedIn[changes])}
			default:
				spelled[step], listedIn[changes] = true, len(parts)+1
			}
			flush()
			part.items = append(part.items, each)
		}
		flush()
		parts = append(parts, part)
	}
	return parts
}

func restartsStaticPods(step plan.Step) bool {
	return step.Action == plan.ReplaceKubelet && slices.Contains(step.Restarts, staticpod.APIServer)
}

// nodesOfRound goes by the steps, since one visit labels and taints all nodes.
func nodesOfRound(round plan.Round) (nodes []string) {
	for _, each := range round.Visits {
		for _, step := range each.Steps {
			nodes = append(nodes, step.Node)
		}
	}
	return withoutRepeats(nodes)
}

func partTitle(round plan.Round, nodes []string, m medium) string {
	title := cmp.Or(partTitles[round.Pass], string(round.Pass))
	if round.Pace == plan.Window {
		title = "Workers"
	}
	if !round.Hop.IsZero() {
		title += " for " + round.Hop.String()
	}
	if len(nodes) > 1 {
		title += map[plan.Pace]string{plan.AllAtOnce: ", all at once", plan.OneAtATime: ", one at a time"}[round.Pace]
	}
	return strings.TrimSuffix(title+": "+m.list(nodes), ": ")
}

// fold has each step of a round once, in an order that holds for every node.
func fold(round plan.Round, m medium) (order []*foldedStep) {
	sentence, known := sentenceOf, map[string]*foldedStep{}
	if m == onScreen {
		sentence = withFewReasons(round)
	}
	for _, each := range round.Visits {
		own := make([]string, len(each.Steps))
		for i, step := range each.Steps {
			own[i] = sentence(step)
		}
		var previous *foldedStep
		for i, step := range each.Steps {
			f := known[own[i]]
			if f == nil {
				at := slices.Index(order, previous) + 1
				for at < len(order) && !slices.Contains(own, order[at].sentence) {
					at++
				}
				f = &foldedStep{sentence: own[i]}
				known[own[i]], order = f, slices.Insert(order, at, f)
			}
			f.steps, previous = append(f.steps, step), f
		}
	}
	return order
}

// withFewReasons returns [sentenceOf], but for a step that has too many different reasons to list.
func withFewReasons(round plan.Round) func(plan.Step) string {
	name := func(step plan.Step) string { return string(step.Action) + " " + step.Subject }
	reasons, first := map[string]map[string]bool{}, map[string]plan.Step{}
	for _, each := range round.Visits {
		for _, step := range each.Steps {
			if reasons[name(step)] == nil {
				reasons[name(step)], first[name(step)] = map[string]bool{}, step
			}
			reasons[name(step)][step.Reason] = true
		}
	}
	return func(step plan.Step) string {
		if example := first[name(step)]; len(reasons[name(step)]) > mostVariants {
			step.Reason = fmt.Sprintf("%s on %s, and for other reasons elsewhere", example.Reason, example.Node)
		}
		return sentenceOf(step)
	}
}

func (f *foldedStep) text(all, unshown []string, m medium) string {
	text := f.sentence
	if len(unshown) > 0 {
		text += " (" + strings.Join(unshown, ", ") + ")"
	}
	if where := among(f.nodes(), all, m); where != "" {
		text = "on " + where + ": " + text
	}
	return fmt.Sprintf("%s%s. [%s]", strings.ToUpper(text[:1]), text[1:], f.steps[0].Action)
}

// among names some of all the nodes in the fewest words, or is "" if none is missing.
func among(some, all []string, m medium) string {
	if len(some) == len(all) {
		return ""
	}
	if len(some) <= mostVariants || len(some) <= len(all)/2 {
		return m.list(some)
	}
	has := map[string]bool{}
	for _, node := range some {
		has[node] = true
	}
	return "all but " + m.list(slices.DeleteFunc(slices.Clone(all), func(node string) bool { return has[node] }))
}

// stepNames returns "check-upgrade; restart etcd, kube-apiserver".
func stepNames(folded []*foldedStep) string {
	var names strings.Builder
	for i, f := range folded {
		step := f.steps[0]
		if i > 0 && folded[i-1].steps[0].Action == step.Action && step.Subject != "" {
			names.WriteString(", " + step.Subject)
		} else {
			names.WriteString(strings.TrimRight("; "+string(step.Action)+" "+step.Subject, " "))
		}
	}
	return strings.TrimPrefix(names.String(), "; ")
}
