package etcdservice

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/host/envfile"
	"github.com/kuberefit/kuberefit/pkg/version"
)

const environment = `# By hand.
ETCD_NAME=etcd1
ETCD_SNAPSHOT_COUNT=1
ETCD_SNAPSHOT_COUNT="10000"
ETCD_PROXY=off
ETCD_ENABLE_V2=true
ETCD_EXPERIMENTAL_INITIAL_CORRUPT_CHECK=True
ETCD_EXPERIMENTAL_WATCH_PROGRESS_NOTIFY_INTERVAL=5s
`

func memberWith(text string) Member {
	files := envfile.Unit{Files: []envfile.File{{Path: "/etc/etcd.env", Text: text}}}
	return Member{Env: files.Variables(), files: files}
}

// lay returns the new text, after checking that laying the same over it changes nothing.
func lay(t *testing.T, text string, variables inventory.Etcd, replaced map[string]earlier, target string) (string, map[string]earlier) {
	t.Helper()
	settings := variables.EtcdSettings(false, "192.0.2.1")
	e, err := memberWith(text).overlay(settings, replaced, version.MustParse(target))
	require.NoError(t, err)
	again, err := memberWith(e.files.Files[0].Text).overlay(settings, e.replaced, version.MustParse(target))
	require.NoError(t, err)
	assert.Empty(t, again.changes)
	return e.files.Files[0].Text, e.replaced
}

func TestSettingsAreEditedInPlaceAndGivenBack(t *testing.T) {
	for _, newline := range []string{"\n", "\r\n"} {
		saved := func(text string) string { return strings.ReplaceAll(text, "\n", newline) }
		text, _ := lay(t, saved(environment), inventory.Etcd{SnapshotCount: "10000", CorruptCheck: "true"}, nil, "3.5.21")
		assert.Equal(t, saved(environment), text)

		variables := inventory.Etcd{SnapshotCount: "7", ExtraVariables: map[string]any{"ETCD_LOG_OUTPUTS": `it's "$a" b`}}
		text, replaced := lay(t, strings.TrimSpace(saved(environment)), variables, nil, "3.5.21")
		assert.Equal(t, saved(strings.Replace(environment, `"10000"`, "7", 1)+`ETCD_LOG_OUTPUTS="it's \"\$a\" b"`+"\n"), text)

		text, replaced = lay(t, text, inventory.Etcd{}, replaced, "3.5.21")
		assert.Equal(t, saved(strings.ReplaceAll(environment, `"`, "")), text)
		assert.Empty(t, replaced)
	}
}

func TestANewVersionLosesOrRespellsWhatItLacks(t *testing.T) {
	text, _ := lay(t, environment, inventory.Etcd{}, nil, "3.6.5")
	assert.Equal(t, strings.Replace(environment, "ETCD_PROXY=off\nETCD_ENABLE_V2=true\n", "", 1), text)
	text, _ = lay(t, text, inventory.Etcd{ProgressInterval: "9s"}, nil, "3.7.0")
	assert.Equal(t, map[string]string{
		"ETCD_NAME": "etcd1", "ETCD_SNAPSHOT_COUNT": "10000", "ETCD_FEATURE_GATES": "InitialCorruptCheck=true", "ETCD_WATCH_PROGRESS_NOTIFY_INTERVAL": "9s",
	}, memberWith(text).Env)
}

func TestWhatWouldMakeAnotherMemberIsRefused(t *testing.T) {
	for want, extra := range map[string]map[string]any{
		"would change ETCD_DATA_DIR": {"ETCD_DATA_DIR": "/data"}, "would change ETCD_FORCE_NEW_CLUSTER": {"ETCD_FORCE_NEW_CLUSTER": true},
		`"max-wals" must be the name`: {"max-wals": 1}, "on one line": {"ETCD_A": "a\nETCD_NAME=b"},
	} {
		_, err := memberWith(environment).overlay(inventory.Etcd{ExtraVariables: extra}.EtcdSettings(false, ""), nil, version.MustParse("3.5.21"))
		assert.ErrorContains(t, err, want)
	}
}

func TestASecretIsNotShown(t *testing.T) {
	e, err := memberWith(environment).overlay(inventory.Etcd{ExtraVariables: map[string]any{"ETCD_DISCOVERY_PASSWORD": "hunter2-hunter2"}}.EtcdSettings(false, ""), nil, version.MustParse("3.5.21"))
	require.NoError(t, err)
	require.Len(t, e.changes, 1)
	assert.NotContains(t, e.changes[0].String(), "hunter2")
}
