package inventory

import (
	"cmp"
	"errors"
	"slices"

	"github.com/kuberefit/kuberefit/internal/visit/window"
)

// WindowRules returns those of a host that is in these groups. linearHook names a hook that only a linear play can run, or is "".
func (s Settings) WindowRules(groups []string, linearHook string) (window.Rules, error) {
	rules := window.Rules{Size: cmp.Or(s.Window, s.serial()), PerZone: s.WindowPerZone, Tolerance: s.FailureTolerance, NoCanary: !s.Canary, OneAtATime: linearHook}
	problems := []error{
		s.Window.Check("refit_window", true), s.serial().Check("serial", false),
		s.WindowPerZone.Check("refit_window_per_zone", true), s.FailureTolerance.Check("refit_failure_tolerance", false),
	}
	rules.PerGroup = map[string]window.Share{}
	for group, share := range s.WindowPerGroup {
		if problems = append(problems, share.Check("refit_window_per_group."+group, true)); slices.Contains(groups, group) {
			rules.PerGroup[group] = share
		}
	}
	switch {
	case s.ConfirmBefore:
		rules.OneAtATime = "upgrade_node_confirm"
	case s.ConfirmAfter:
		rules.OneAtATime = "upgrade_node_post_upgrade_confirm"
	}
	return rules, errors.Join(problems...)
}

// serial reads the variable as Ansible does: the last of a list holds for the rest, and zero means all.
func (s Settings) serial() window.Share {
	if len(s.Serial) == 0 {
		return "20%"
	}
	if last := s.Serial[len(s.Serial)-1]; last != "0" && last != "-1" {
		return last
	}
	return "100%"
}
