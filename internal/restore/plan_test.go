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
		p, err := Build(hosts("3.5.21", "a", "b"), typed)
		require.NoError(t, err)
		assert.Equal(t, "cp1", p.Holder)
		assert.Equal(t, []string{"e1", "e2"}, p.Members)
		assert.Equal(t, "a=https://a:2380,b=https://b:2380", p.Cluster)
		assert.Greater(t, p.Bump, int64(1e9))
	}
}

func TestARestoreThatCannotWorkIsRefused(t *testing.T) {
	refusal := func(hosts []Observation, name string) error {
		_, err := Build(hosts, name)
		return err
	}
	assert.ErrorContains(t, refusal(hosts("3.5.21"), ""), "there are: "+name+" on cp1")
	assert.ErrorContains(t, refusal(hosts("3.7.0"), name), "e1: etcd v3.6.5 cannot run the data of v3.7.0")
	assert.ErrorContains(t, refusal(hosts("3.5.21", "a", "c"), name), "the member c is running and its host is not in the run")
	assert.ErrorContains(t, refusal(hosts("3.5.21")[1:], name), "no control-plane node has a backup")
}
