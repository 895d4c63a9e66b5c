// Package restore puts one of kuberefit's snapshots into every member of etcd, stacked or a service. It needs no API server.
package restore

import (
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kuberefit/kuberefit/internal/component/backup"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// Observation is one host's.
type Observation struct {
	Host         string
	ControlPlane bool
	// Member is nil on a host without one.
	Member  *Member
	Backups map[string]backup.Description
}

// Member is one of the main cluster.
type Member struct {
	Name, PeerURLs, DataDir string
	Version                 version.Version
	// Answering names the members that answer, as far as this one knows them.
	Answering []string
}

// Plan is a restore.
type Plan struct {
	// Holder is the host with the snapshot, and Path where it has it.
	Holder, Path string
	Etcd         version.Version
	// Cluster is the new --initial-cluster. Its token keeps out a member that still has the earlier data.
	Cluster, Token string
	// Bump moves the revision past any that a client has seen, even after an earlier restore of this snapshot.
	Bump int64
	// Members are the hosts that get the snapshot.
	Members []string
	Summary []string
}

// Build plans the restore of a backup, given by its name or its path.
func Build(hosts []Observation, name string) (p Plan, err error) {
	name = filepath.Base(strings.TrimSuffix(filepath.Clean(strings.TrimSpace(name)), "/etcd.db"))
	var about backup.Description
	var offered, peers, names, controlPlanes []string
	for _, host := range hosts {
		for _, each := range slices.Sorted(maps.Keys(host.Backups)) {
			if offered = append(offered, each+" on "+host.Host); each == name {
				p.Holder, about = host.Host, host.Backups[each]
			}
		}
		if host.ControlPlane {
			controlPlanes = append(controlPlanes, host.Host)
		}
		if m := host.Member; m != nil {
			p.Members, names = append(p.Members, host.Host), append(names, m.Name)
			for url := range strings.SplitSeq(m.PeerURLs, ",") {
				peers = append(peers, m.Name+"="+url)
			}
		}
	}
	switch {
	case len(offered) == 0:
		return p, fmt.Errorf("no control-plane node has a backup in %s", backup.Dir(node.DefaultState))
	case p.Holder == "":
		return p, fmt.Errorf("set refit_restore_backup to the name of a backup; there are: %s", strings.Join(offered, ", "))
	case len(p.Members) == 0:
		return p, errors.New("no host in kube_control_plane or etcd has a member of etcd, as a static pod or as etcd.service")
	}
	for _, host := range hosts {
		if err := host.check(about.Etcd, names); err != nil {
			return p, fmt.Errorf("%s: %w", host.Host, err)
		}
	}
	p.Path, p.Etcd = filepath.Join(backup.Dir(node.DefaultState), name, "etcd.db"), about.Etcd
	p.Cluster, p.Token = strings.Join(peers, ","), "kuberefit-"+strings.ToLower(rand.Text()[:10])
	const writesPerSecond = 100_000
	p.Bump = 1e9 + writesPerSecond*max(0, int64(time.Since(about.Taken).Seconds()))
	p.Summary = []string{
		fmt.Sprintf("Restore %s from %s: Kubernetes %s, etcd %s.", name, p.Holder, about.Kubernetes, about.Etcd),
		fmt.Sprintf("All that was written since %s is lost, and the API is away meanwhile.", about.Taken.Format(time.RFC3339)),
		"1. " + strings.Join(p.Members, ", ") + ": verify the snapshot and unpack it beside etcd's data",
		"2. " + strings.Join(controlPlanes, ", ") + ": stop the control plane",
		"3. " + strings.Join(p.Members, ", ") + ": stop etcd, and exchange its data; the present data stays as " + setAside + "<time>",
		"4. start etcd as " + p.Cluster + ", and then the control plane",
		"5. every node: restart the kubelet; running pods carry on",
	}
	return p, nil
}

func (o Observation) check(snapshot version.Version, members []string) error {
	if o.Member == nil {
		return nil
	}
	if gap := o.Member.Version.Minor() - snapshot.Minor(); !o.Member.Version.IsZero() && (gap < 0 || gap > 1) {
		return fmt.Errorf("etcd %s cannot run the data of %s; choose another backup", o.Member.Version, snapshot)
	}
	for _, other := range o.Member.Answering {
		if !slices.Contains(members, other) {
			return fmt.Errorf("the member %s is running and its host is not in the run, so it would keep the present data; add the host to the group etcd, or stop the member", other)
		}
	}
	return nil
}
