//go:build shipping

package shipping

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestHookFilesAreReadAsAnsibleReadsThem(t *testing.T) {
	c := withTarball(t)
	const lookup = `lookup('kuberefit.kubeadm.variables', {'context': {'kube_version': '1.34.3', 'kube_image_repo': ''}, 'settings': [], 'overlay': [], 'leftovers': ''})`
	ask := func(hook string) []string {
		return []string{"one", "-m", "debug", "-a", "msg=linear:{{ " + lookup + ".linear_hook | length > 0 }}", "-e", "refit_hooks_while_drained=" + c.write("hook.yml", hook)}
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
		assert.Regexp(t, fmt.Sprintf(`(?i)"linear:%t"`, linear), c.run("ansible", ask(hook)...), hook)
	}
	assert.Contains(t, c.fail("ansible", ask("ping:\n")...), "hook.yml is not a list of tasks")
	assert.Regexp(t, `(?s)YAML.*hook\.yml`, c.fail("ansible", ask("- ping:\n\tdata: x\n")...))
}
