package node

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/pkg/version"
)

func TestUpgradeRecord(t *testing.T) {
	state := State(t.TempDir())
	path := filepath.Join(string(state), "upgrade.json")
	want := Upgrade{Format: 1, Target: version.MustParse("1.34.3"), AnonymousBindingAbsent: true}

	// Format 1, as released. Every later release must read this text.
	const format1 = `{"version":1,"target":"v1.34.3","anonymous_binding_absent":true}`
	require.NoError(t, state.BeginUpgrade(want))
	written, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.JSONEq(t, format1, string(written))
	record, err := state.Upgrade()
	require.NoError(t, err)
	assert.Equal(t, &want, record)

	require.NoError(t, os.WriteFile(path, []byte(`{"version":2}`), 0o600))
	_, err = state.Upgrade()
	assert.ErrorContains(t, err, "needs a newer kuberefit")

	require.NoError(t, state.EndUpgrade())
	record, err = state.Upgrade()
	require.NoError(t, err)
	assert.Nil(t, record)
}

func TestLock(t *testing.T) {
	state := State(t.TempDir())
	release, err := state.Lock(t.Context(), time.Millisecond)
	require.NoError(t, err)
	_, err = state.Lock(t.Context(), time.Millisecond)
	assert.ErrorContains(t, err, "another kuberefit task")
	release()
	release, err = state.Lock(t.Context(), time.Millisecond)
	require.NoError(t, err)
	release()
}

func TestDepartures(t *testing.T) {
	type fields = map[string]any
	own := fields{"maxPods": 77, "same": "x", "unset": "0s", "evictionHard": fields{"a": "1", "b": "2"}, "empty": fields{}}
	shared := fields{"maxPods": 110, "same": "x", "unset": "5s", "evictionHard": fields{"a": "1"}, "added": true}
	assert.Equal(t, fields{"maxPods": 77, "evictionHard": fields{"b": "2"}}, departures(own, shared))
}

func TestServiceFlag(t *testing.T) {
	service := Service{Args: []string{"kubelet", "--config=/a", "--config-dir=/d", "--config", "/b", "--v"}}
	assert.Equal(t, "/b", service.Flag("config"))
	assert.Empty(t, service.Flag("v"))
}

func TestEnvironmentOfAUnit(t *testing.T) {
	const unit = `# /lib/systemd/system/kubelet.service
[Service]
Environment=FORGOTTEN=1
Environment=
Environment="A=--a=10%% \
# a comment inside
--b" B=1
#Environment=B=2
EnvironmentFile=-/etc/default/kubelet
`
	assert.Equal(t, map[string]string{"A": "--a=10%  --b", "B": "1"}, environmentOf(unit))
}

func TestFilesAreKeptThroughAFailure(t *testing.T) {
	path, then := filepath.Join(t.TempDir(), "config.yaml"), time.Unix(1e9, 0)
	require.NoError(t, errors.Join(os.WriteFile(path, []byte("ours"), 0o600), os.Chtimes(path, then, then)))
	err := keeping([]string{path, path + ".absent"}, func() error { return errors.Join(os.WriteFile(path, []byte("theirs"), 0o600), os.ErrClosed) })
	require.ErrorIs(t, err, os.ErrClosed)
	text, _ := os.ReadFile(path)
	assert.Equal(t, "ours", string(text))
	info, err := os.Stat(path)
	require.NoError(t, err)
	assert.Equal(t, then, info.ModTime())
}
