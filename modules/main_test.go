package main

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"
)

const actAsModule = "KUBEREFIT_TEST_ACT_AS_MODULE"

func TestMain(m *testing.M) {
	if os.Getenv(actAsModule) != "" {
		handlers["stage_only"] = stageOnly
		main()
	}
	m.Run()
}

func TestAMistakeInTheSettingsNamesTheVariable(t *testing.T) {
	answer := runModule(t, "node_observe", map[string]any{"_ansible_check_mode": true, "inventory_name": "w1", "settings": map[string]any{"refit_timeuot": "1m", "refit_backups_kept": "many"}})
	require.Contains(t, answer["msg"], "unknown variable refit_timeuot: did you mean refit_timeout?")
	require.Contains(t, answer["msg"], "variable refit_backups_kept: ")
}

// runModule runs a module in a process of its own, as Ansible does, and returns its answer.
func runModule(t *testing.T, name string, options map[string]any) map[string]any {
	t.Helper()
	input, err := json.Marshal(options)
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-", name)
	// By default the race detector sleeps for a second at exit.
	cmd.Env = append(os.Environ(), actAsModule+"=1", "GORACE=atexit_sleep_ms=0")
	var stderr bytes.Buffer
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), &stderr
	output, err := cmd.Output()
	require.Empty(t, stderr.String())

	var answer map[string]any
	require.NoError(t, json.Unmarshal(output, &answer), string(output))
	require.Equal(t, err != nil, answer["failed"], "exit: %v", err)
	return answer
}
