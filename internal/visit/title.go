package visit

import (
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/pkg/plan"
)

// Names lists steps by the names that the plan gives them, without their nodes: "restart etcd and kube-apiserver; upgrade-node".
func Names(steps []plan.Step) string {
	var actions []plan.Action
	subjects := map[plan.Action][]string{}
	for _, step := range steps {
		if !slices.Contains(actions, step.Action) {
			actions = append(actions, step.Action)
		}
		if step.Subject != "" && !slices.Contains(subjects[step.Action], step.Subject) {
			subjects[step.Action] = append(subjects[step.Action], step.Subject)
		}
	}
	var names []string
	for _, action := range actions {
		list := subjects[action]
		if last := len(list) - 1; last > 0 {
			list = []string{strings.Join(list[:last], ", "), "and", list[last]}
		}
		names = append(names, strings.Join(append([]string{string(action)}, list...), " "))
	}
	return strings.Join(names, "; ")
}

// title says what parts do.
func (o Order) title(parts []Part) string {
	var words []string
	for _, part := range parts {
		words = append(words, o.doing(part))
	}
	if words = slices.DeleteFunc(words, func(word string) bool { return word == "" }); len(words) > 0 {
		return strings.Join(words, "; ")
	}
	if slices.Contains(parts, Apply) {
		return o.Describe(Apply)
	}
	return o.Describe(parts[0])
}

// doing is "" for a part that only checks, or keeps records.
func (o Order) doing(part Part) string {
	switch part {
	case Admit:
		if o.Ticket.Host != "" {
			return "wait for its turn"
		}
	case Drain:
		return Names(o.only(plan.CordonNode, plan.Drain))
	case Apply:
		return Names(o.componentSteps())
	case Return:
		return "wait until it is back"
	case Uncordon:
		return Names(o.only(plan.Uncordon))
	case PauseBefore, PauseAfter:
		return "pause"
	}
	return ""
}

// Describe says what one part does.
func (o Order) Describe(part Part) string {
	switch doing := o.doing(part); {
	case doing != "":
		return doing
	case part == Apply && o.Pass == plan.NodesPass:
		return "update the Nodes' annotations and the taint kuberefit.io/pending"
	case part == Apply && o.Backup != "":
		return "keep the backup " + o.Backup
	case part == Apply && o.Prune:
		return "remove old backups"
	case part == Apply:
		return "record which settings come from variables"
	case part == Check:
		return "compare the host with the plan"
	case part == Settle:
		return "wait for the workloads"
	case part == Admit:
		return "check the lock and the other control-plane nodes"
	}
	return "note the progress"
}
