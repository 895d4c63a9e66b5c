package fleet

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

// sshScript stands in for ssh, whose last two arguments are the host and the command.
const sshScript = `#!/bin/sh
for word; do host=$command command=$word; done
# Ansible leaves standard input open for a raw command.
case $command in *KUBEREFIT_MODULE=*) ;; *) exec </dev/null ;; esac
curl -q -fsS --noproxy '*' --unix-socket "$0.socket" -H "Host-Name: $host" -H "Command: $command" --data-binary @- http://localhost/ || exit 255
`

var moduleName = regexp.MustCompile(`KUBEREFIT_MODULE=(\w+)`)

func (f *Fleet) fakeSSH() string { return filepath.Join(f.Inventory(), "..", "fake-ssh") }

func (f *Fleet) serve(ctx context.Context) error {
	if err := os.WriteFile(f.fakeSSH(), []byte(sshScript), 0o755); err != nil {
		return err
	}
	listener, err := net.Listen("unix", f.fakeSSH()+".socket")
	if err != nil {
		return err
	}
	server := &http.Server{Handler: http.HandlerFunc(f.answer)}
	go func() { _ = server.Serve(listener) }()
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	f.stop = func() {
		cancel()
		_ = server.Close()
	}
	go f.follow(ctx, "nodes", f.noteCordon)
	go f.follow(ctx, "pods", f.endPod)
	return nil
}

// answer is a fake of every module that runs on a worker.
func (f *Fleet) answer(w http.ResponseWriter, r *http.Request) {
	script, _ := io.ReadAll(r.Body)
	name, module := r.Header.Get("Host-Name"), moduleName.FindStringSubmatch(r.Header.Get("Command"))
	f.mu.Lock()
	f.calls[name]++
	worker := *f.workers[name]
	f.mu.Unlock()

	reply := `{"failed": true, "msg": "a simulated host cannot run this"}`
	switch {
	case module == nil:
	case module[1] == "node_observe":
		reply = observation(f.askModel(r, script, worker), worker)
	case module[1] != "node_visit":
	case !bytes.Contains(script, []byte(`"apply"`)):
		reply = `{"changed": false}`
	case worker.Fault == Vanishes:
		w.WriteHeader(http.StatusGone)
	case worker.Fault == Fails:
		reply = `{"failed": true, "msg": "the simulated kubelet does not come up"}`
	default:
		time.Sleep(worker.Restart)
		f.mu.Lock()
		f.workers[name].Due = false
		f.mu.Unlock()
		reply = `{"changed": true}`
	}
	_, _ = fmt.Fprintln(w, reply)
}

// askModel runs the real module on the model, with the variables of the first worker of each group to ask.
func (f *Fleet) askModel(r *http.Request, script []byte, worker Worker) string {
	f.asking.Lock()
	defer f.asking.Unlock()
	key := worker.Group
	if f.answers[key] == "" {
		command := f.Command(r.Context(), model, "sh", "-c", r.Header.Get("Command"))
		command.Stdin = bytes.NewReader(script)
		answer, _ := command.Output() // Ansible reports a failure.
		f.answers[key] = renamed(string(answer), worker.Name, model)
	}
	return f.answers[key]
}

// Observation returns what node_observe would have answered on a worker in the last run.
func (f *Fleet) Observation(worker Worker) string {
	f.asking.Lock()
	defer f.asking.Unlock()
	return observation(f.answers[worker.Group], worker)
}

func observation(answer string, worker Worker) string {
	if worker.Due {
		const due = `"kubelet":{"changes":[{"path":"cpuManagerPolicy","after":"static"}],"drain_reason":"running pods cannot follow cpuManagerPolicy"}`
		answer = strings.Replace(answer, `"kubelet":{}`, due, 1)
	}
	return renamed(answer, model, worker.Name)
}

func renamed(answer, from, to string) string {
	return strings.ReplaceAll(answer, `"`+from+`"`, `"`+to+`"`)
}
