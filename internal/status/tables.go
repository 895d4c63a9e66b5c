package status

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kuberefit/kuberefit/internal/visit/history"
)

func (r *report) versions() []string {
	cells := func(v Versions) string {
		return row(v.Kubelet.String(), v.APIServer.String(), v.Etcd.String(), v.Runtime, v.OS, v.Kernel)
	}
	var read, reported tally
	for _, host := range r.Hosts {
		read.add(host.Name, cells(host.Versions))
	}
	for _, n := range r.nodes {
		if r.byNode[n.Name] == nil && !r.Limited {
			reported.add(n.Name, cells(n.versions))
		}
	}
	var rows []string
	for _, key := range read.keys {
		rows = append(rows, key+"\t"+list(read.hosts[key]))
	}
	for _, key := range reported.keys {
		rows = append(rows, key+"\t"+list(reported.hosts[key])+" (as the Node last reported)")
	}
	return table("KUBELET\tAPI SERVER\tETCD\tRUNTIME\tOS\tKERNEL\tHOSTS", rows)
}

func (r *report) etcd() []string {
	const mebibyte = 1 << 20
	var rows []string
	for _, member := range r.members {
		health, size := "healthy", ""
		switch {
		case member.Problem != nil:
			health = "not healthy"
		case len(member.Alarms) > 0:
			health = "alarm " + strings.Join(member.Alarms, ", ")
		case member.IsLearner:
			health = "learner"
		}
		if member.leads {
			health += ", leader"
		}
		if member.Size > 0 {
			size = fmt.Sprintf("%d MiB", (member.Size+mebibyte-1)/mebibyte)
		}
		rows = append(rows, row(member.Name, member.Version.String(), size, health))
	}
	return table("MEMBER\tVERSION\tDATABASE\tHEALTH", rows)
}

func (r *report) certificates() []string {
	var rows []string
	for _, kind := range []string{controlPlaneCertificates, etcdCertificates, kubeletCertificates, authorities} {
		var first Certificate
		var where string
		for _, host := range r.Hosts {
			for _, c := range host.Certificates {
				if c.Kind == kind && (where == "" || c.At.Before(first.At)) {
					first, where = c, host.Name
				}
			}
		}
		left := count(int(first.At.Sub(r.now).Hours()/24), "day")
		if r.now.After(first.At) {
			left = "expired"
		}
		if where != "" {
			rows = append(rows, row(kind, first.At.UTC().Format(time.DateOnly), left, first.Name+" on "+where))
		}
	}
	return table("KIND\tEXPIRES\tLEFT\tCERTIFICATE", rows)
}

func (r *report) history() []string {
	const shown = 10
	var rows []string
	for _, run := range slices.Backward(r.runs[max(0, len(r.runs)-shown):]) {
		var took, versions string
		if !run.Ended.IsZero() {
			took = run.Ended.Sub(run.Started).String()
		}
		// A run that finishes another's upgrade finds the new version stored already.
		from := r.runs[slices.IndexFunc(r.runs, func(first history.Run) bool {
			return (first.ID == run.ID || first.ID == run.Change) && first.To == run.To
		})].From
		if run.OnlyData {
			versions = "etcd's data from " + run.Backup
		} else if from != run.To {
			versions = fmt.Sprintf("%s -> %s", from, run.To)
		}
		outcome := r.outcome(run)
		if len(run.FailedOn) > 0 {
			outcome += " on " + list(run.FailedOn)
		}
		variables := slices.DeleteFunc(slices.Clone(run.Variables), func(name string) bool { return name == "kube_version" && versions != "" })
		rows = append(rows, row(run.Started.UTC().Format(timeLayout), took, run.String(), outcome, strings.Trim(versions+", "+list(variables), ", ")))
	}
	lines := table("STARTED (UTC)\tTOOK\tBY\tOUTCOME\tCHANGE", rows)
	if more := len(r.runs) - shown; more > 0 {
		lines = append(lines, "The ConfigMap kube-system/kuberefit-history has "+count(more, "earlier run")+".")
	}
	if len(r.runs) == 0 && r.noAPI == nil && len(r.Status.unchecked) == 0 {
		lines = []string{"No run is recorded."}
	}
	var backups tally
	for _, host := range r.Hosts {
		backups.add(host.Name, host.Backups...)
	}
	if len(backups.keys) > 0 {
		newest := slices.Max(backups.keys)
		lines = append(lines, fmt.Sprintf("The newest backup is %s, on %s.", newest, list(backups.hosts[newest])))
	}
	return lines
}
