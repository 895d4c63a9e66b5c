package containerruntime

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/internal/component/controlplane"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/pkg/version"
)

func newRuntime() *Runtime {
	return &Runtime{Machine: &controlplane.Machine{Host: &node.Host{Name: "n"}}}
}

func TestTheRuntimeIsJudgedByTheTarget(t *testing.T) {
	for _, c := range []struct {
		name, release, kubernetes, want string
		refuses                         bool
	}{
		{containerd, "1.7.28", "1.34.3", "", false},
		{containerd, "2.3.4", "1.39.0", "", false},
		{containerd, "1.7.27", "1.34.3", "older than the releases that its makers recommend", false},
		{containerd, "2.1.9", "1.36.0", "older than the releases that its makers recommend", false},
		{containerd, "1.7.32", "1.38.0", `add the line containerd_version: "2.`, true},
		{containerd, "1.5.9", "1.26.0", "needs containerd v1.6.0", true},
		{"crio", "1.33.2", "1.34.3", "upgrade it to 1.34", false},
		{"crio", "1.34.0", "1.34.3", "", false},
	} {
		r := newRuntime()
		if r.judge(c.name, version.MustParse(c.release), version.MustParse(c.kubernetes)); c.want == "" {
			assert.Empty(t, r.Findings, c)
			continue
		}
		require.Len(t, r.Findings, 1, c)
		assert.Contains(t, r.Findings[0].Message, c.want)
		assert.Equal(t, c.refuses, r.Findings[0].Blocking, c)
	}
}

func TestOnlyTheSandboxImageIsEdited(t *testing.T) {
	for _, line := range []string{`    sandbox_image = "mirror:5000/pause:3.9"`, "\tsandbox='mirror:5000/pause:3.9' # pinned\r"} {
		text := "# sandbox_image = \"pause:1\"\nsandboxer = 'podsandbox'\n" + line + "\npassword = \"pause:3.9\"\n"
		path := filepath.Join(t.TempDir(), "config.toml")
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		r := newRuntime()
		r.service.Args, r.parameters.Software.SandboxVersion = []string{"containerd", "--config=" + path}, "3.10"
		r.observeSandbox()
		assert.Equal(t, strings.Replace(text, "5000/pause:3.9", "5000/pause:3.10", 1), string(r.config))

		r.parameters.Software.SandboxTag = `1"`
		r.observeSandbox()
		assert.Contains(t, fmt.Sprint(r.Findings), "not the name of an image")
	}
}
