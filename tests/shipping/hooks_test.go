//go:build shipping

package shipping

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

// No module runs here, so the plugins' own code is called with Ansible's loader.
const askAboutHook = `
import sys
from pathlib import Path
from ansible.parsing.dataloader import DataLoader
from ansible.plugins.loader import init_plugin_loader
init_plugin_loader()
from ansible_collections.kuberefit.kubeadm.plugins.plugin_utils.hooks import resolve_hooks
print("linear:", bool(resolve_hooks({"refit_hooks_while_drained": sys.argv[1]}, Path, DataLoader().load_from_file)))
`

func TestHookFilesAreReadAsAnsibleReadsThem(t *testing.T) {
	c := withTarball(t)
	ask := func(hook string) []string {
		return []string{"-c", `exec "$(dirname "$(realpath "$(command -v ansible)")")/python3" "$@"`, "-", c.write("ask.py", askAboutHook), c.write("hook.yml", hook)}
	}
	for hook, linear := range map[string]bool{
		"\ufeff- pause:\r\n    seconds: 1\r\n":                true,
		`[{"ansible.builtin.add_host": {"name": "x"}}]`:       true,
		"- {block: [], always: [{ping: , throttle: 1}]}":      true,
		"- action: pause seconds=1":                           true,
		"- local_action: {module: pause}":                     true,
		"- ping:\n  loop: [1]\n  loop_control:\n    pause: 1": false,
		"- copy:\n    content: |\n      pause: image":         false,
		"# none yet\n": false,
	} {
		assert.Regexp(t, fmt.Sprintf("(?i)linear: %t", linear), c.run("sh", ask(hook)...), hook)
	}
	assert.Contains(t, c.fail("sh", ask("ping:\n")...), "hook.yml is not a list of tasks")
	assert.Regexp(t, `(?s)YAML`, c.fail("sh", ask("- ping:\n\tdata: x\n")...))
}
