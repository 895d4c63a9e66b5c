package restore

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/internal/component/backup"
	"github.com/kuberefit/kuberefit/pkg/version"
)

const name = "20260101T000000Z-v1.33.4"

func hosts(snapshot string, answering ...string) []Observation {
	member := func(name string) *Member {
		return &Member{Name: name, PeerURLs: "https://" + name + ":2380", Version: version.MustParse("3.6.5"), Answering: answering}
	}
	return []Observation{
		{Host: "cp1", ControlPlane: true, Backups: map[string]backup.Description{name: {Etcd: version.MustParse(snapshot), Taken: time.Now().Add(-time.Hour)}}},
		{Host: "e1", Member: member("a")}, {Host: "e2", Member: member("b")},
	}
}

func TestABackupIsNamedAsPeopleCopyIt(t *testing.T) {
	for _, typed := range []string{name, "/var/lib/kuberefit/backups/" + name + "/", "/var/lib/kuberefit/backups/" + name + "/etcd.db\n"} {
		p, err := Build(hosts("3.5.21", "a", "b"), typed, false)
		require.NoError(t, err)
		assert.Equal(t, "cp1", p.Holder)
		assert.Equal(t, []string{"e1", "e2"}, p.Members)
		assert.Equal(t, "a=https://a:2380,b=https://b:2380", p.Cluster)
		assert.Greater(t, p.Bump, int64(1e9))
	}
}

func TestARestoreThatCannotWorkIsRefused(t *testing.T) {
	refusal := func(hosts []Observation, name string) error {
		_, err := Build(hosts, name, false)
		return err
	}
	assert.ErrorContains(t, refusal(hosts("3.5.21"), ""), "there are: "+name+" on cp1")
	assert.ErrorContains(t, refusal(hosts("3.7.0"), name), "e1: etcd v3.6.5 cannot run the data of v3.7.0")
	assert.ErrorContains(t, refusal(hosts("3.5.21", "a", "c"), name), "the member c is running and its host is not in the run")
	assert.ErrorContains(t, refusal(hosts("3.5.21")[1:], name), "no control-plane node has a backup")
}

func TestARollbackNeedsEveryHostsFilesAndItsConfirmation(t *testing.T) {
	all := hosts("3.4.30")
	for i := range all {
		all[i].Node = "node-" + all[i].Host
	}
	_, err := Build(all, name, true)
	require.ErrorContains(t, err, "cp1: the backup "+name+" does not have this host's files")

	about := all[0].Backups[name]
	about.Hosts = []string{"node-cp1", "node-e1", "node-e2"}
	all[0].Backups[name] = about
	p, err := Build(all, name, true)
	require.NoError(t, err, "etcd's binary goes back too")
	_, err = Export(p, t.TempDir(), "yes")
	require.ErrorContains(t, err, "not confirmed")

	all[1].Member.SharesBinary = true
	_, err = Build(all, name, true)
	require.ErrorContains(t, err, "cannot run the data")

	all[0].Lock = "a run"
	_, err = Build(all, name, true)
	assert.ErrorContains(t, err, "lock is held by a run")
}

func TestLossesAreNamedAsKubectlDoes(t *testing.T) {
	written := objects{}
	for _, key := range []string{"compact_rev_key", "/registry/leases/a/b", "/registry/minions/w1", "/registry/services/specs/a/b", "/registry/services/endpoints/a/b", "/registry/example.com/widgets/a/b", "/registry/secrets/a/b"} {
		written.add(key)
	}
	assert.Equal(t, []string{"  endpoints: a/b", "  nodes: w1", "  secrets: a/b", "  services: a/b", "  widgets.example.com: a/b"}, written.lines())
}

func TestTheOutcomeSaysWhatIsLeftToDo(t *testing.T) {
	p := Plan{Name: name, Members: []string{"e1", "e2"}, From: version.MustParse("1.34.3")}
	p.Kubernetes = version.MustParse("1.33.4")
	const kept = "The data that was replaced stays in etcd's data directory on e1, e2 as member.before-restore-<time>; remove it when you no longer need it."
	assert.Equal(t, []string{
		"etcd has the data of the backup " + name + " again, and the control plane is running. Nodes and pods may show as not ready for another minute.", kept,
		"Afterwards run upgrade_cluster, since the data is from v1.33.4 and the cluster runs v1.34.3.",
	}, p.Outcome())

	p.RollsBack = true
	assert.Equal(t, []string{
		"The cluster is back at the backup " + name + ", with Kubernetes v1.33.4.", kept,
		`Afterwards set kube_version: "1.33.4", or the next run upgrades again.`,
	}, p.Outcome())
}
