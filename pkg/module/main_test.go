package module

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/klog/v2"
)

func ask(t *testing.T, options string, handler Handler) string {
	t.Helper()
	var out bytes.Buffer
	serve(t.Context(), map[string]Handler{"m": handler}, []string{"-", "m"}, strings.NewReader(options), &out)
	return out.String()
}

func TestAnswer(t *testing.T) {
	answer := ask(t, `{"_ansible_check_mode": true, "_ansible_diff": true}`, func(_ context.Context, call *Call) (Result, error) {
		call.Warn("once %d", 1)
		call.Warn("once 1")
		return Result{
			Changed: call.CheckMode && call.Diff,
			Msg:     "done",
			Diffs:   []Diff{{Header: "f", Before: "a", After: "b"}, {Header: "g", Prepared: "+c"}},
			Facts:   map[string]any{"fact": 1},
			Values:  map[string]any{"rc": 3, "failed": true},
		}, nil
	})
	assert.JSONEq(t, `{"changed": true, "failed": false, "msg": "done", "rc": 3, "ansible_facts": {"fact": 1}, "warnings": ["once 1"],
		"diff": [{"before": "a", "after": "b", "before_header": "f", "after_header": "f"}, {"prepared": "--- g\n+c"}]}`, answer)
}

func TestFailureKeepsTheResultAndMasksAllOfIt(t *testing.T) {
	answer := ask(t, `{"login": "hunter2"}`, func(_ context.Context, call *Call) (Result, error) {
		require.NoError(t, call.Options(&struct {
			Login string `json:"login" module:"secret"`
		}{}))
		call.Warn("saw hunter2 and late")
		call.Secret("late")
		return Result{
			Changed: true,
			Diffs:   []Diff{{After: "password: other"}},
			Facts:   map[string]any{"fact": "hunter2"},
			Values:  struct{ Lines []string }{[]string{"--token abcdef.0123456789abcdef"}},
		}, errors.New("hunter2 was refused")
	})
	assert.JSONEq(t, `{"changed": true, "failed": true, "msg": "******** was refused", "warnings": ["saw ******** and ********"],
		"diff": [{"before": "", "after": "password: ********"}], "ansible_facts": {"fact": "********"}, "Lines": ["--token abcdef.********"]}`, answer)
}

func TestDataIsNeverAltered(t *testing.T) {
	const options = `{"overlay": {"bgp_peerpass": "production", "proxy": "me:hunter2@proxy"}}`
	data := map[string]any{"nodes": []any{"production", "worker.productioneurope"}, "taint": "API_TOKEN=a:NoSchedule", "step": "restart production-1"}
	answer := ask(t, options, func(context.Context, *Call) (Result, error) {
		return Result{Msg: `"production" and me:hunter2 fail on worker.productioneurope`, Values: map[string]any{"data": data, "stdout": "production"}}, nil
	})
	encoded, err := json.Marshal(data)
	require.NoError(t, err)
	assert.JSONEq(t, `{"changed": false, "failed": false, "msg": "\"********\" and ******** fail on worker.productioneurope",
		"stdout": "********", "data": `+string(encoded)+`}`, answer)

	for failure, want := range map[error]string{nil: "add API_TOKEN=a", errors.New("bad API_TOKEN=a"): "bad API_TOKEN=********"} {
		assert.Contains(t, ask(t, "{}", func(context.Context, *Call) (Result, error) {
			return Result{Msg: "add API_TOKEN=a", Verbatim: true}, failure
		}), want)
	}
}

func TestAPublicOptionIsNotSearched(t *testing.T) {
	answer := ask(t, `{"why": {"password": "it is undefined"}}`, func(_ context.Context, call *Call) (Result, error) {
		return Result{Msg: "it is undefined"}, call.Options(&struct {
			Why map[string]string `json:"why" module:"public"`
		}{})
	})
	assert.Contains(t, answer, "it is undefined")
}

func TestNoLogDropsWarnings(t *testing.T) {
	answer := ask(t, `{"_ansible_no_log": true}`, func(_ context.Context, call *Call) (Result, error) {
		call.Warn("private")
		return Result{}, nil
	})
	assert.JSONEq(t, `{"changed": false, "failed": false, "msg": ""}`, answer)
}

func TestEveryFailureIsAnsweredInJSON(t *testing.T) {
	modules := map[string]Handler{
		"crash":  func(context.Context, *Call) (Result, error) { panic("https://me:hunter2@mirror") },
		"scalar": func(context.Context, *Call) (Result, error) { return Result{Values: 5}, nil },
	}
	for _, c := range []struct{ args, stdin, want string }{
		{"", "", "this program is run by Ansible"},
		{filepath.Join(t.TempDir(), "absent"), "", "no such file"},
		{"-", "{", "not JSON"},
		{"-", "[]", "not a JSON object"},
		{"-", `{"_ansible_module_name": "a.b.other"}`, `no module "other"; it has crash, scalar`},
		{"- crash", `{"_ansible_check_mode": "perhaps"}`, "_ansible_check_mode"},
		{"-", `{"_ansible_module_name": "a.b.crash"}`, "the module crashed, which is a bug: https://********@mirror"},
		{"- scalar", `{"_ansible_module_name": "crash"}`, "int is not a struct or a map"},
	} {
		var out bytes.Buffer
		assert.False(t, serve(t.Context(), modules, strings.Fields(c.args), strings.NewReader(c.stdin), &out))
		var answer struct {
			Failed bool
			Msg    string
		}
		require.NoError(t, json.Unmarshal(out.Bytes(), &answer))
		assert.True(t, answer.Failed)
		assert.Contains(t, answer.Msg, c.want)
	}
}

const actAsModule = "MODULE_TEST_ACT_AS_MODULE"

func TestMain(m *testing.M) {
	if os.Getenv(actAsModule) != "" {
		Main(map[string]Handler{"signals": signalSelf})
	}
	m.Run()
}

func signalSelf(ctx context.Context, _ *Call) (Result, error) {
	klog.Error("noise")
	cancels := func(signal syscall.Signal, limit time.Duration) bool {
		_ = syscall.Kill(os.Getpid(), signal)
		select {
		case <-ctx.Done():
			return true
		case <-time.After(limit):
			return false
		}
	}
	return Result{Values: map[string]bool{
		"hangup cancels":    cancels(syscall.SIGHUP, 100*time.Millisecond),
		"pipe cancels":      cancels(syscall.SIGPIPE, 100*time.Millisecond),
		"child ignores":     exec.Command("sh", "-c", "kill -HUP $$").Run() == nil || exec.Command("sh", "-c", "kill -PIPE $$").Run() == nil,
		"terminate cancels": cancels(syscall.SIGTERM, time.Minute),
	}}, nil
}

func TestSignalsAndSilence(t *testing.T) {
	args := filepath.Join(t.TempDir(), "args")
	require.NoError(t, os.WriteFile(args, []byte(`{"_ansible_module_name": "signals"}`), 0o600))
	cmd := exec.Command(os.Args[0], args)
	cmd.Env = append(os.Environ(), actAsModule+"=1")
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, string(output))
	assert.JSONEq(t, `{"changed": false, "failed": false, "msg": "",
		"hangup cancels": false, "pipe cancels": false, "child ignores": false, "terminate cancels": true}`, string(output))
}
