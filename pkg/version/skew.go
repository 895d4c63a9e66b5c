package version

import (
	"fmt"
	"strings"
)

// CheckUpgrade returns an error unless a control plane may go from one version to the other in a
// single run: never backwards, and by one minor version at most. The error lists the hops needed.
func CheckUpgrade(from, to Version) error {
	switch {
	case to.Less(from):
		return fmt.Errorf("%s to %s is a downgrade", from, to)
	case to.major != from.major:
		return fmt.Errorf("%s to %s changes the major version", from, to)
	case to.minor > from.minor+1:
		var hops []string
		for minor := from.minor + 1; minor < to.minor; minor++ {
			hops = append(hops, fmt.Sprintf("%d.%d", from.major, minor))
		}
		return fmt.Errorf("%s to %s skips a minor version: upgrade to %s first", from, to, strings.Join(hops, ", then "))
	}
	return nil
}

// CheckKubelet returns an error unless Kubernetes supports that kubelet with that API server.
// The policy is about minor versions: a kubelet may lag by three (two before 1.25) and never lead.
func CheckKubelet(kubelet, apiServer Version) error {
	allowedLag := 3
	if kubelet.minor < 25 {
		allowedLag = 2
	}
	switch lag := apiServer.Minor() - kubelet.Minor(); {
	case lag < 0:
		return fmt.Errorf("kubelet %s is newer than API server %s", kubelet, apiServer)
	case lag > allowedLag:
		return fmt.Errorf("kubelet %s is more than %d minor versions behind API server %s", kubelet, allowedLag, apiServer)
	}
	return nil
}
