//go:build lab

// Package e2e runs the collection against real clusters. `make test-e2e` sets up its environment.
package e2e

import (
	"bytes"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/tests/lab"
)

const upgradePlaybook = "kuberefit.kubeadm.upgrade_cluster"

type vars = map[string]any

// cluster is a lab cluster whose helpers fail the test.
type cluster struct {
	*lab.Cluster
	t *testing.T
}

func start(t *testing.T, spec lab.Spec) cluster {
	t.Helper()
	// While a test is being written, it can use the cluster of `lab up` and leave it to be looked at.
	if os.Getenv("LAB_ATTACH") != "" {
		attached, err := lab.Attach()
		require.NoError(t, err)
		return cluster{attached, t}
	}
	started, err := lab.Start(t.Context(), spec, t.Logf)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, started.Close()) })
	return cluster{started, t}
}

// step runs a subtest on the same cluster. Later steps build on earlier ones, so a failure ends the test.
func (c cluster) step(name string, run func(t *testing.T, c cluster)) {
	if !c.t.Run(name, func(t *testing.T) { run(t, cluster{c.Cluster, t}) }) {
		c.t.FailNow()
	}
}

func (c cluster) sh(node, script string) string {
	c.t.Helper()
	output, err := c.Exec(c.t.Context(), node, "sh", "-ec", script)
	require.NoError(c.t, err, "%s: %s", node, script)
	return strings.TrimSpace(output)
}

func (c cluster) kubectl(args string) string {
	c.t.Helper()
	return c.sh("cp1", "kubectl "+args)
}

func (c cluster) commandLine(node, program string) []string {
	c.t.Helper()
	args, err := c.CommandLine(node, program)
	require.NoError(c.t, err)
	return args
}

func (c cluster) nodes() (all, controlPlanes []string) {
	for _, node := range c.Spec.Nodes() {
		all = append(all, node.Name)
		if node.ControlPlane {
			controlPlanes = append(controlPlanes, node.Name)
		}
	}
	return all, controlPlanes
}

func (c cluster) etcdHosts() (hosts []string) {
	for _, machine := range c.Spec.Machines() {
		if machine.Etcd || machine.ControlPlane && !c.Spec.HostEtcd() {
			hosts = append(hosts, machine.Name)
		}
	}
	return hosts
}

// set adds variables to the inventory, over the lab's own and in place of those of an earlier call.
func (c cluster) set(variables vars) {
	c.t.Helper()
	files := map[string]vars{"group_vars/k8s_cluster": {}, "group_vars/etcd": {}}
	all, _ := c.nodes()
	for _, node := range all {
		files["host_vars/"+node] = vars{}
	}
	for name, value := range variables {
		if own, isOwn := value.(hostValue); isOwn {
			files["host_vars/"+own.host][name] = own.value
		} else {
			files["group_vars/k8s_cluster"][name] = value
			if c.Spec.EtcdHosts > 0 {
				files["group_vars/etcd"][name] = value
			}
		}
	}
	for dir, content := range files {
		text, err := json.Marshal(content)
		dir = filepath.Join(c.Inventory(), dir)
		// Beside a directory, Ansible would pass over a file that another test has written for the host.
		if err = errors.Join(err, os.RemoveAll(dir+"/zz-test.yml")); len(content) > 0 {
			err = errors.Join(err, os.MkdirAll(dir, 0o755), os.WriteFile(dir+"/zz-test.yml", text, 0o644))
		} else {
			_ = os.Remove(dir) // It stays if it has other files.
		}
		require.NoError(c.t, err)
	}
}

type hostValue struct {
	host  string
	value any
}

// only gives a variable a value on one host.
func only(host string, value any) hostValue { return hostValue{host, value} }

// watch reports what happened to the cluster while run ran.
func (c cluster) watch(run func()) lab.Report {
	c.t.Helper()
	watcher, err := c.Watch(c.t.Context())
	require.NoError(c.t, err)
	run()
	report, err := watcher.Stop()
	require.NoError(c.t, err)
	c.t.Log(report)
	return report
}

// failedRequests reports those of a client that read and wrote while run ran.
func (c cluster) failedRequests(run func(), endpoints ...string) []lab.FailedRequest {
	c.t.Helper()
	traffic, err := c.SendTraffic(c.t.Context(), endpoints...)
	require.NoError(c.t, err)
	defer traffic.Stop()
	run()
	report := traffic.Stop()
	require.Positive(c.t, report.Requests)
	c.t.Logf("%d of %d requests failed", len(report.Failures), report.Requests)
	return report.Failures
}

// fingerprint covers what a run could write: files with their times, and the objects that it manages.
func (c cluster) fingerprint() string {
	c.t.Helper()
	state := c.kubectl(`get configmaps,daemonsets,deployments,rolebindings,jobs -A -o 'custom-columns=N:.metadata.name,G:.metadata.generation,D:.data,U:.metadata.uid'`) +
		c.kubectl(`get nodes -o 'custom-columns=N:.metadata.name,S:.spec,A:.metadata.annotations'`)
	all, _ := c.nodes()
	for _, node := range all {
		state += c.sh(node, `find /etc /usr/local/bin /usr/bin/kube* /var/lib/kuberefit /var/lib/apt /var/lib/dpkg /var/cache/apt /var/lib/kubelet/*.* /tmp /root/.kube/config \
			! -type d -printf '%p %s %T@\n' 2>/dev/null | sort; ls /tmp /var/lib; ctr -n k8s.io images ls -q`)
	}
	return state
}

// outcome is the output of one ansible-playbook.
type outcome struct {
	text string
	err  error
}

func (c cluster) tryPlaybook(ctx context.Context, playbook string, args ...string) outcome {
	began := time.Now()
	command := c.Hub(ctx, append([]string{"ansible-playbook", "-v", "-i", c.Inventory(), playbook}, args...)...)
	output, err := command.CombinedOutput()
	c.t.Logf("ansible-playbook %s took %s", strings.Join(args, " "), time.Since(began).Round(time.Second))
	// It keeps every run's output to be read afterwards.
	if dir := os.Getenv("LAB_OUTPUT_DIR"); dir != "" {
		name := began.Format("150405-") + strings.ReplaceAll(c.t.Name(), "/", "-")
		assert.NoError(c.t, os.WriteFile(filepath.Join(dir, name+".txt"), output, 0o600))
	}
	return outcome{string(output), err}
}

func (c cluster) playbook(args ...string) outcome {
	c.t.Helper()
	run := c.tryPlaybook(c.t.Context(), upgradePlaybook, args...)
	require.NoError(c.t, run.err, run.text)
	return run
}

// failingPlaybook returns the last play, which states the failure.
func (c cluster) failingPlaybook(args ...string) string {
	c.t.Helper()
	run := c.tryPlaybook(c.t.Context(), upgradePlaybook, args...)
	require.Error(c.t, run.err, run.text)
	_, failure, _ := strings.Cut(run.text, "PLAY [Finish]")
	require.NotEmpty(c.t, failure, run.text)
	return failure
}

var (
	taskLine   = regexp.MustCompile(`^TASK \[(.*)\]`)
	resultLine = regexp.MustCompile(`^(?:ok|changed|fatal|failed): \[([^] ]+)[^]]*\].*? => (\{.*\})$`)
	recapLine  = regexp.MustCompile(`(?m)^(\S+) +: ok=\d+ +changed=(\d+)`)
)

// answer is one module's result.
type answer struct {
	task, host     string
	Changed        bool
	Failed         bool
	Msg            string
	Stdout, Stderr string
	RC             int
	Steps          []string
	Restarted      []string
}

func (o outcome) answers() []answer {
	var answers []answer
	var task string
	for _, line := range strings.Split(o.text, "\n") {
		if match := taskLine.FindStringSubmatch(line); match != nil {
			task = match[1]
		}
		if match := resultLine.FindStringSubmatch(line); match != nil {
			result := answer{task: task, host: match[1], Failed: strings.HasPrefix(line, "fa")}
			if json.Unmarshal([]byte(match[2]), &result) == nil {
				answers = append(answers, result)
			}
		}
	}
	return answers
}

// steps returns the steps that the modules say they carried out.
func (o outcome) steps() []string {
	var steps []string
	for _, result := range o.answers() {
		steps = append(steps, result.Steps...)
	}
	return steps
}

// changed returns the recap's count of changed tasks, by host.
func (o outcome) changed() map[string]string {
	counts := map[string]string{}
	for _, match := range recapLine.FindAllStringSubmatch(o.text, -1) {
		counts[match[1]] = match[2]
	}
	return counts
}

// preview runs --check --diff and returns the names of the planned steps.
func (c cluster) preview(args ...string) (outcome, []string) {
	c.t.Helper()
	path := filepath.Join(c.t.TempDir(), "plan.json")
	run := c.playbook(append([]string{"--check", "--diff", "-e", "refit_plan_file=" + path}, args...)...)
	text, err := os.ReadFile(path)
	require.NoError(c.t, err)
	var plan struct {
		Version int
		Steps   []struct{ Node, Action, Subject string }
	}
	require.NoError(c.t, json.Unmarshal(text, &plan))
	require.Equal(c.t, 1, plan.Version)
	var names []string
	for _, step := range plan.Steps {
		names = append(names, strings.TrimPrefix(strings.TrimSpace(step.Node+": "+step.Action+" "+step.Subject), ": "))
	}
	return run, names
}

// module runs one task on one host.
func (c cluster) module(host, name string, options vars, args ...string) (answer, string) {
	c.t.Helper()
	play, err := json.Marshal([]vars{{"hosts": host, "gather_facts": false, "tasks": []vars{{"kuberefit.kubeadm." + name: options}}}})
	require.NoError(c.t, err)
	path := filepath.Join(c.t.TempDir(), "play.yml")
	require.NoError(c.t, os.WriteFile(path, play, 0o644))
	run := c.tryPlaybook(c.t.Context(), path, append(args, "--diff")...)
	answers := run.answers()
	require.Len(c.t, answers, 1, run.text)
	return answers[0], run.text
}

// applyAlone has a node's cached modules carry out one step that changes nothing which runs, with no plan.
func (c cluster) applyAlone(node, pass string, step vars) (result answer) {
	c.t.Helper()
	parcel := func(value any) []byte {
		text, err := json.Marshal(value)
		require.NoError(c.t, err)
		return text
	}
	digest := sha256.Sum256([]byte("the key"))
	block, errBlock := aes.NewCipher(digest[:])
	sealer, err := cipher.NewGCMWithRandomNonce(block)
	require.NoError(c.t, errors.Join(errBlock, err))
	desired := sealer.Seal(nil, nil, parcel(vars{"Downloads": vars{"download_container": true}}), nil)
	command := c.Command(c.t.Context(), node, "sh", "-c", "exec /var/lib/kuberefit/modules/0/* - node_visit")
	command.Stdin = bytes.NewReader(parcel(vars{
		"parts": "apply", "key": "the key", "desired": parcel(desired),
		"order": parcel(vars{"pass": pass, "target": c.Spec.From, "timeout": time.Minute, "steps": []vars{step}}),
	}))
	output, _ := command.Output() // The answer says whether it failed.
	require.NoError(c.t, json.Unmarshal(output, &result), string(output))
	return result
}
