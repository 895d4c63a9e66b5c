package plan

import "strings"

// Outage is what keeps a control-plane node from being observed.
type Outage struct {
	Node string `json:"node"`
	// Expired names the certificates that have run out, and Stopped the components that an interrupted run left out of service.
	Expired []string `json:"expired,omitempty"`
	Stopped []string `json:"stopped,omitempty"`
}

// Repair returns the plan that comes before any other. Its nodes go together, since etcd may need all of them for its quorum.
func Repair(outages ...Outage) Plan {
	repair := Plan{Steps: []Step{}}
	for _, outage := range outages {
		if len(outage.Expired) > 0 {
			repair.add(Step{Pass: RepairPass, Action: RenewExpired, Node: outage.Node, Reason: "these have expired: " + strings.Join(outage.Expired, ", ")}, AllAtOnce)
		}
		for _, component := range outage.Stopped {
			repair.add(Step{Pass: RepairPass, Action: Start, Node: outage.Node, Subject: component, Reason: "an interrupted run left it out of service"}, AllAtOnce)
		}
	}
	return repair
}
