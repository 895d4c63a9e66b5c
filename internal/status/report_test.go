package status

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/cluster/etcd"
	"github.com/kuberefit/kuberefit/internal/host/certs"
	"github.com/kuberefit/kuberefit/internal/visit/history"
	"github.com/kuberefit/kuberefit/internal/visit/lock"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/plan"
	"github.com/kuberefit/kuberefit/pkg/version"
)

var (
	update = flag.Bool("update", false, "rewrite the golden files")

	now        = time.Date(2027, 1, 15, 21, 30, 0, 0, time.UTC)
	v133, v134 = version.MustParse("1.33.4"), version.MustParse("1.34.3")
	actor      = history.Actor{User: "ops", Machine: "bastion"}
)

func ending(kind, name string, days int) Certificate {
	return Certificate{kind, certs.End{Name: name, At: now.AddDate(0, 0, days), Due: days < 120 && kind != kubeletCertificates}}
}

// fakeCluster is healthy, with three control-plane nodes that run etcd.
func fakeCluster(workers int) *Status {
	s := &Status{now: now, stored: v133}
	for i := range 3 + workers {
		host := Host{Name: fmt.Sprintf("w%d", i-2), Wants: v133, Certificates: []Certificate{ending(kubeletCertificates, "kubelet.conf", 200+i)}}
		host.Versions = Versions{Kubelet: v133, Runtime: "containerd 2.1.4", OS: "Ubuntu 24.04.3 LTS", Kernel: "6.8.0-88-generic"}
		if i < 3 {
			host.Name, host.APIServer, host.Etcd, host.APIReady = fmt.Sprintf("cp%d", i+1), v133, version.MustParse("3.5.21"), true
			host.Certificates = append(host.Certificates, ending(controlPlaneCertificates, "apiserver", 300-i), ending(authorities, "ca", 3000))
			s.members = append(s.members, etcdMember{etcd.Member{Name: host.Name, Version: host.Etcd, Size: 90 << 20}, i == 1})
			s.servers = append(s.servers, cluster.APIServer{Node: host.Name + ".example.com", Version: v133})
		}
		host.Node = host.Name + ".example.com"
		s.Hosts, s.nodes = append(s.Hosts, host), append(s.nodes, nodeState{Node: plan.Node{Name: host.Node, Kubelet: v133}, versions: host.Versions, ready: true})
	}
	return s
}

func TestTheText(t *testing.T) {
	for name, build := range map[string]func() *Status{
		"large-fleet": func() *Status {
			s := fakeCluster(300)
			for i := range s.Hosts {
				host := &s.Hosts[i]
				host.Wants, host.Backups = v134, []string{"20260901T200000Z-v1.32.3"}
				host.Drift = describe("kubelet", []config.Change{{Path: "maxPods", Before: "110", After: "150", Source: "kubelet_max_pods"}})
				host.Obstacles = []Obstacle{{36, plan.Finding{Check: plan.RuntimeCheck, Node: host.Node, Message: "containerd v2.1.4 is older than recommended"}}}
			}
			for i := range 12 {
				started := now.AddDate(0, i-12, 0)
				s.runs = append(s.runs, history.Run{ID: fmt.Sprint(i), Started: started, Ended: started.Add(95 * time.Second), Actor: actor, From: v133, To: v133, Outcome: history.Done, Variables: []string{"node_labels"}})
			}
			return s
		},
		"interrupted-upgrade": func() *Status {
			s := fakeCluster(4)
			s.stored, s.Dead, s.holder = v134, []string{"b"}, lock.Holder{Run: "b", Left: time.Minute}
			for i := range s.Hosts {
				s.Hosts[i].Wants = v134
			}
			s.Hosts[0].APIServer = v134
			s.Hosts[1].Unfinished = []string{"the upgrade of its control plane to v1.34.3 has begun"}
			s.Hosts[2].Certificates[1] = ending(controlPlaneCertificates, "admin.conf", 20)
			s.members[2].Alarms = []string{"NOSPACE"}
			s.nodes[3].Cordon, s.nodes[4].pending = plan.OwnCordon, true
			// w3 cannot be reached, and the inventory lacks w4.
			s.Hosts, s.Unread = s.Hosts[:5], []Unread{{"w3", "Failed to connect to the host via ssh:\r\nNo route to host"}}
			s.nodes[5].ready, s.nodes[6].Kubelet = false, version.MustParse("1.32.3")
			s.nodes[6].versions.Kubelet = s.nodes[6].Kubelet
			s.runs = history.Runs{
				{ID: "a", Started: now.Add(-time.Hour), Ended: now.Add(-50 * time.Minute), Actor: actor, From: v133, To: v134, Outcome: history.Failed, FailedOn: []string{"cp2"}, Variables: []string{"kube_version", "etcd_version"}},
				{ID: "b", Started: now.Add(-time.Minute), Actor: actor, From: v133, To: v134, Outcome: history.Running},
			}
			return s
		},
		"api-down-with-etcd-hosts": func() *Status {
			s := fakeCluster(1)
			s.stored, s.nodes, s.servers, s.noAPI = version.Version{}, nil, nil, errors.New("connection refused")
			for i := range s.members {
				old, name := version.MustParse("3.5.9"), fmt.Sprintf("e%d", i+1)
				s.Hosts[i].Etcd, s.Hosts[i].Problems = version.Version{}, []string{"kube-apiserver is not running"}
				s.members[i].Name, s.members[i].Version = name, old
				s.Hosts = append(s.Hosts, Host{
					Name: name, Versions: Versions{Etcd: old, OS: "Rocky Linux 9.6", Kernel: "5.14.0"}, EtcdService: &plan.EtcdHost{Name: name, Target: old},
					Certificates: []Certificate{ending(etcdCertificates, "member-"+name+".pem", 900*i-1)},
				})
			}
			s.members[0] = etcdMember{Member: etcd.Member{Name: "e1", Problem: errors.New("no answer in 5s")}}
			return s
		},
	} {
		t.Run(name, func(t *testing.T) {
			text, path := strings.Join(build().Lines(), "\n")+"\n", filepath.Join("testdata", name+".txt")
			if *update {
				require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
			}
			golden, err := os.ReadFile(path)
			require.NoError(t, err)
			assert.Equal(t, string(golden), text)
		})
	}
}

func text(s *Status) string { return strings.Join(s.Lines(), "\n") }

func TestAFleetThatIsAlikeTakesNoMoreLines(t *testing.T) {
	assert.Len(t, fakeCluster(300).Lines(), len(fakeCluster(1).Lines()))
	assert.Contains(t, text(fakeCluster(300)), "No problem was found. The cluster matches the inventory.")

	unlike := fakeCluster(300)
	for i, host := range unlike.Hosts {
		unlike.Hosts[i].Drift = []string{"its own " + host.Name}
	}
	assert.Contains(t, text(unlike), "... and 288 more.")
}

func TestARunIsUnderWayOnlyWhileItHoldsTheLock(t *testing.T) {
	s := fakeCluster(1)
	s.runs, s.holder = history.Runs{{ID: "a", Actor: actor, Outcome: history.Running}}, lock.Holder{Run: "a", Owner: "ops on bastion", Left: time.Minute}
	assert.Regexp(t, `(?s)A run is under way.*held by ops on bastion, run a.* running `, text(s))

	s.holder.Left = 0
	assert.Contains(t, text(s), " interrupted ")
	assert.NotRegexp(t, "under way|did not finish", text(s), "it has left no work")
}

func TestUnderLimitOtherNodesAreNoDrift(t *testing.T) {
	s := fakeCluster(2)
	s.Hosts = s.Hosts[:4]
	assert.Contains(t, text(s), "w2.example.com: the inventory has no host for this Node")
	s.Limited = true
	assert.NotContains(t, text(s), "w2")
}

func TestAWaivedCheckIsNoRefusal(t *testing.T) {
	s := fakeCluster(1)
	s.obstacles = []Obstacle{{35, plan.Finding{Check: plan.RemovedAPICheck, Blocking: true, Message: "a client calls it"}}}
	assert.Contains(t, text(s), "could be upgraded to 1.34, and 1.35 would be refused")
	s.Hosts[0].Waived = []plan.Check{plan.RemovedAPICheck}
	assert.NotContains(t, text(s), "efused")
}

func TestAVariableIsShownWhereItTakesEffect(t *testing.T) {
	flag := config.Change{Path: "--event-ttl", Before: "1h", After: "2h", Source: "event_ttl_duration"}
	edit := config.Change{Path: "--v", Before: "5"}
	assert.Equal(t, []string{
		"kube-apiserver --event-ttl: 1h -> 2h [event_ttl_duration]",
		"kube-apiserver --v: 5 -> (unset) [edited in the manifest]",
		"kubeadm-config clusterName: a -> b [cluster_name]",
	}, controlPlaneDrift(plan.Cluster{
		Config: []config.Change{{Path: "apiServer.extraArgs.event-ttl", Source: flag.Source}, {Path: "clusterName", Before: "a", After: "b", Source: "cluster_name"}},
		Nodes:  []plan.Node{{ControlPlane: &plan.ControlPlane{StaticPods: []plan.StaticPod{{Name: "kube-apiserver", Changes: []config.Change{flag, edit}, HandEdits: []config.Change{edit}}}}}},
	}))
}

func TestDataFromBeforeAnUpgradeIsUnfinishedWork(t *testing.T) {
	s := fakeCluster(1)
	s.stored = version.MustParse("1.20.0")
	assert.Regexp(t, `(?s)A run has left work unfinished.*the version that kubeadm has stored is still v1.20.0`, text(s))
}
