package status

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/internal/host/kubeadm"
	"github.com/kuberefit/kuberefit/pkg/plan"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// Obstacle is a finding, with the first minor version that has it.
type Obstacle struct {
	Minor int
	plan.Finding
}

func firstOf(minor int) version.Version { return version.MustParse(fmt.Sprintf("1.%d.0", minor)) }

// ahead returns the later minor versions that kuberefit has been run with, and the wanted one.
func ahead(running, wanted version.Version) (targets []version.Version) {
	if running.IsZero() {
		return nil
	}
	for minor := running.Minor() + 1; kubeadm.Untested(firstOf(minor)) == ""; minor++ {
		targets = append(targets, firstOf(minor))
	}
	if kubeadm.Untested(wanted) != "" && wanted.Minor() > running.Minor() {
		targets = append(targets, firstOf(wanted.Minor()))
	}
	return targets
}

var versionNumber = regexp.MustCompile(`\d+\.\d+(\.\d+)?`)

// firstObstacles keeps a finding for the first target alone, since every later one repeats it with other numbers.
func firstObstacles(targets []version.Version, check func(to version.Version) []plan.Finding) (obstacles []Obstacle) {
	known := map[plan.Finding]bool{}
	for _, to := range targets {
		for _, finding := range check(to) {
			key := finding
			if key.Message = versionNumber.ReplaceAllString(key.Message, ""); known[key] {
				continue
			}
			// No patch release is meant.
			for _, minor := range []int{to.Minor(), to.Minor() - 1} {
				finding.Message = strings.ReplaceAll(finding.Message, firstOf(minor).String(), fmt.Sprintf("1.%d", minor))
			}
			known[key], obstacles = true, append(obstacles, Obstacle{to.Minor(), finding})
		}
	}
	return obstacles
}

// plannerObstacles has the planner judge the kubelets that no run would upgrade, and the etcd that kubeadm does not bring.
func plannerObstacles(targets []version.Version, outside []plan.Node, etcd []plan.EtcdHost) []Obstacle {
	return firstObstacles(targets, func(to version.Version) []plan.Finding {
		planned := plan.Build(plan.Cluster{Version: firstOf(to.Minor() - 1), Nodes: outside, EtcdHosts: etcd}, plan.Goal{Version: to, Nodes: []string{}})
		// The others are about this goal, which selects no node.
		return slices.DeleteFunc(planned.Findings, func(f plan.Finding) bool { return f.Node == "" })
	})
}

// upgrades says how far the cluster could go, and lists what the versions ahead would meet.
func (r *report) upgrades() (reach, lines []string) {
	if r.running.IsZero() {
		r.unchecked.add("", "How far the cluster could be upgraded, since its version is not known.")
		return nil, nil
	}
	targets := ahead(r.running, r.wanted())
	if len(targets) == 0 {
		return []string{"This kuberefit has been run with no later minor version."}, nil
	}
	r.unchecked.add("", "Flags, feature gates and admission plugins of later versions, drains, disk space and downloads.",
		"To check those, set kube_version and run upgrade_cluster with --check.")

	var services []plan.EtcdHost
	var waived []plan.Check
	all := slices.Clone(r.obstacles)
	for _, host := range r.Hosts {
		if all, waived = append(all, host.Obstacles...), append(waived, host.Waived...); host.EtcdService != nil {
			services = append(services, *host.EtcdService)
		}
	}
	// An external etcd whose hosts were not read stays as it is.
	if !slices.ContainsFunc(r.Hosts, func(h Host) bool { return !h.Etcd.IsZero() }) && !r.Limited {
		for _, member := range r.members {
			if !member.Version.IsZero() {
				services = append(services, plan.EtcdHost{Name: member.Name, Target: member.Version})
			}
		}
	}
	all = append(all, plannerObstacles(targets, r.outside, services)...)
	slices.SortStableFunc(all, func(a, b Obstacle) int { return a.Minor - b.Minor })

	last := targets[len(targets)-1]
	highest, byMinor, titles := last.Minor(), map[string]*tally{}, []string{}
	for _, each := range all {
		title := fmt.Sprintf("Warning from 1.%d on:", each.Minor)
		if each.Blocking && !slices.Contains(waived, each.Check) {
			title, highest = fmt.Sprintf("Refused from 1.%d on:", each.Minor), min(highest, each.Minor-1)
		}
		if byMinor[title] == nil {
			byMinor[title], titles = &tally{}, append(titles, title)
		}
		byMinor[title].add(r.name(each.Node), fmt.Sprintf("%s [%s]", each.Message, each.Check))
	}
	for _, title := range titles {
		lines = append(lines, title)
		for _, line := range byMinor[title].lines() {
			lines = append(lines, "  "+line)
		}
	}
	sentence := fmt.Sprintf("As far as was checked, it could be upgraded to 1.%d", highest)
	if len(r.problems.keys) > 0 {
		sentence = fmt.Sprintf("Problems aside, and as far as was checked, it could be upgraded to 1.%d", highest)
	}
	switch {
	case highest <= r.running.Minor():
		sentence = fmt.Sprintf("An upgrade to 1.%d would be refused", r.running.Minor()+1)
	case highest < last.Minor():
		sentence += fmt.Sprintf(", and 1.%d would be refused", highest+1)
	case kubeadm.Untested(last) == "":
		sentence += ", the newest that this kuberefit has been run with"
	default:
		sentence += ", which this kuberefit has not been run with"
	}
	return []string{sentence + "."}, lines
}
