// Package rehearsal lets a component's real binary load its flags and files, in a sandbox where it can do nothing else.
package rehearsal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kuberefit/kuberefit/internal/host/staticpod"
	"github.com/kuberefit/kuberefit/pkg/config"
)

// startLimit is far above the second or so that a component takes.
const startLimit = 30 * time.Second

// Start is one start of a control-plane component.
type Start struct {
	// Binary is the component at the manifest's version.
	Binary   string
	Manifest *staticpod.Manifest
	// Files holds what is still to be written, by path on the node. A file that is to go has nil.
	Files map[string][]byte
	// Image is where the files of the component's image can be seen, or "".
	Image string
	// Omit names flags to leave out.
	Omit []string
}

// script is how far a component can get without a network.
type script struct {
	// loaded matches what it logs once it has accepted its flags and files.
	loaded *regexp.Regexp
	// flags keep it from needing the API before that.
	flags []string
}

var serving = regexp.MustCompile(`Serving securely`)

var scripts = map[string]script{
	staticpod.Etcd:              {loaded: regexp.MustCompile(`"starting an etcd server"`), flags: []string{"--log-outputs=stderr"}},
	staticpod.APIServer:         {loaded: regexp.MustCompile(`Loaded \d+ validating admission|Using reconciler`)},
	staticpod.ControllerManager: {loaded: regexp.MustCompile(`(?i)attempting to acquire leader lease`), flags: []string{"--authentication-skip-lookup"}},
	staticpod.Scheduler:         {loaded: serving, flags: []string{"--authentication-skip-lookup"}},
}

// With this gate, which is on by default from that minor version, the API server waits for etcd before it reads its admission settings.
const peerProxy, peerProxySince = "UnknownVersionInteroperabilityProxy", 36

// WouldNotStart begins the objection of a component that exits.
const WouldNotStart = "would not start: "

// Run returns the component's objection, such as "would not start: ...", with its secrets hidden, or "" when it accepts everything.
// An error means that the rehearsal tells nothing.
func (s Start) Run(ctx context.Context) (string, error) {
	pod, container := s.Manifest.Pod()
	script := scripts[pod.Name]
	if len(container.Command) == 0 || script.loaded == nil || !strings.HasSuffix(container.Command[0], pod.Name) {
		return "", errors.New("it starts through another command")
	}
	p := process{binary: s.Binary, args: slices.Concat(s.Manifest.Command(), script.flags), done: script.loaded.Match}
	if strings.EqualFold(s.Manifest.Flag("leader-elect"), "false") {
		p.done = serving.Match
	}
	p.args = slices.DeleteFunc(p.args, func(arg string) bool {
		return slices.ContainsFunc(s.Omit, func(flag string) bool { return strings.HasPrefix(arg, "--"+flag+"=") })
	})
	if pod.Name == staticpod.Etcd && slices.Contains([]string{"warn", "error", "panic", "fatal"}, s.Manifest.Flag("log-level")) {
		p.args = append(p.args, "--log-level=info")
	}
	if pod.Name == staticpod.APIServer && s.Manifest.Version().Minor() >= peerProxySince {
		p.args = append(slices.DeleteFunc(p.args, func(arg string) bool { return strings.HasPrefix(arg, "--peer-") }), "--feature-gates="+peerProxy+"=false")
	}
	for _, variable := range container.Env {
		if variable.ValueFrom == nil {
			p.env = append(p.env, variable.Name+"="+variable.Value)
			for i, arg := range p.args {
				p.args[i] = strings.ReplaceAll(arg, "$("+variable.Name+")", variable.Value)
			}
		}
	}
	if strings.Contains(strings.Join(p.args, " "), "$(") {
		return "", errors.New("its flags take values that only the kubelet knows")
	}
	var err error
	if p.view, err = s.view(); err != nil {
		return "", err
	}
	reason, output, err := p.objection(ctx)
	switch {
	case reason != "" || err != nil:
	case pod.Name == staticpod.Scheduler:
		return s.schedulerElection(p.view), nil
	case pod.Name == staticpod.APIServer:
		return s.ignoredAuditFields(output), nil
	}
	if match := absentFile.FindStringSubmatch(reason); match != nil {
		lack := s.lacks(match[1])
		if lack == "" && !p.view.isLink(match[1]) || len(pod.Spec.InitContainers)+len(pod.Spec.Containers) > 1 {
			return "", fmt.Errorf("%s is not to be had outside the pod", match[1])
		}
		if lack != "" {
			reason += " (the file " + lack + ")"
		}
	}
	return reason, err
}

var absentFile = regexp.MustCompile(`(?:open|stat) (/\S+): no such file`)

func (v view) isLink(name string) bool { return v[name].link != "" }

// Proxy is [Start.Run] for kube-proxy's configuration.
func Proxy(ctx context.Context, binary string, settings *config.Document) (string, error) {
	const file = "/config.conf"
	reason, _, err := process{
		binary: binary, view: view{file: {content: settings.Render()}},
		args: []string{"kube-proxy", "--config=" + file, "--write-config-to=/checked.conf"},
	}.objection(ctx)
	return reason, err
}

// sandboxFault matches the failures that come of the sandbox, and say nothing about the settings.
var sandboxFault = regexp.MustCompile(`network is unreachable|dial (?:tcp|udp|unix)|cannot assign requested address|lookup \S+ on |suitable network address|context deadline exceeded|` +
	`operation not permitted|permission denied|no space left|cannot allocate memory|out of memory|/proc/|/sys/|executable \S+ not found|` + peerProxy)

func (p process) objection(ctx context.Context) (reason, output string, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, startLimit, fmt.Errorf("it had not loaded its settings after %s", startLimit))
	defer cancel()
	output, failed, err := p.run(ctx)
	if err != nil || !failed {
		return "", output, err
	}
	words := lastWords(output)
	reason = p.hideSecrets(words)
	if reason == "" || sandboxFault.MatchString(words) {
		return "", output, fmt.Errorf("it could not start in a sandbox: %s", cmp.Or(reason, "it gave no reason"))
	}
	return WouldNotStart + reason, output, nil
}
