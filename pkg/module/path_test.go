package module

import (
	"os/user"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPathsExpandAsInAnsible(t *testing.T) {
	me, err := user.Current()
	require.NoError(t, err)
	t.Setenv("HOME", "/home/a/")
	t.Setenv("DIR", "~/b")
	t.Setenv("EMPTY", "")
	for given, want := range map[string]string{
		"~/.kube/config": "/home/a/.kube/config", "~": "/home/a", "$DIR/c": "/home/a/b/c", "/x/${DIR}y$EMPTY": "/x/~/by", "~" + me.Username + "/c": me.HomeDir + "/c",
		"/$NOT_SET/${NOT_SET}/$": "/$NOT_SET/${NOT_SET}/$", "~no-such-user/c": "~no-such-user/c", "a/~/b": "a/~/b", "": "",
	} {
		var options struct {
			Path string `json:"path" module:"path"`
			Text string `json:"text"`
		}
		require.NoError(t, (&Call{options: map[string]any{"path": given, "text": given}}).Options(&options))
		assert.Equal(t, want, options.Path)
		assert.Equal(t, given, options.Text)
	}
}
