package staticpod

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kuberefit/kuberefit/internal/await"
	"github.com/kuberefit/kuberefit/internal/host/command"
	"github.com/kuberefit/kuberefit/internal/host/cri"
)

const (
	// One exit can be bad luck; the second is a crash loop.
	crashLimit = 2
	// A process must pass its checks for this long.
	steadyTime = 500 * time.Millisecond
	// kube-vip has no probe, so staying up is all that it can show.
	steadyTimeUnprobed = 5 * time.Second
	// localInterval is that of checks which stay on the node.
	localInterval = 100 * time.Millisecond
	probeTimeout  = 3 * time.Second
	logLines      = 5
)

// startSet holds container ids.
type startSet map[string]bool

func newStartSet(starts []cri.Container) startSet {
	set := startSet{}
	for _, start := range starts {
		set[start.ID] = true
	}
	return set
}

func (p *Pods) starts(ctx context.Context, m *Manifest) ([]cri.Container, error) {
	return p.Runtime.Containers(ctx, cmp.Or(m.pod.Namespace, "default"), m.pod.Name+"-"+p.Node, m.container().Name)
}

// finishedStarts is what a wait ignores when a running process is as good as a new one.
func (p *Pods) finishedStarts(ctx context.Context, m *Manifest) (startSet, error) {
	starts, err := p.starts(ctx, m)
	return newStartSet(slices.DeleteFunc(starts, func(c cri.Container) bool { return !c.Exited })), err
}

// Running returns the node's static pods, kubeadm's or not, that run now and are meant to keep running.
func (p *Pods) Running(ctx context.Context) ([]*Manifest, error) {
	entries, err := os.ReadDir(p.Dir)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	var running []*Manifest
	for _, entry := range entries {
		m, err := Read(filepath.Join(p.Dir, entry.Name()))
		// The kubelet skips the first two as well.
		if err != nil || strings.HasPrefix(entry.Name(), ".") || cmp.Or(m.pod.Spec.RestartPolicy, corev1.RestartPolicyAlways) != corev1.RestartPolicyAlways {
			continue
		}
		starts, err := p.starts(ctx, m)
		if err != nil {
			return nil, err
		}
		if len(starts) == 0 || !starts[0].Running {
			continue
		}
		// Of two files for one pod, only one runs.
		if mismatch, err := p.mismatch(ctx, m, starts[0]); err == nil && mismatch == "" {
			running = append(running, m)
		}
	}
	return running, nil
}

// Await waits until each of these pods runs as its manifest says and is ready.
func (p *Pods) Await(ctx context.Context, pods ...*Manifest) error {
	return concurrently(pods, func(m *Manifest) error {
		finished, err := p.finishedStarts(ctx, m)
		if err != nil {
			return err
		}
		return p.awaitReady(ctx, m, finished, steadyTime)
	})
}

func concurrently[T any](items []T, work func(T) error) error {
	problems := make([]error, len(items))
	var group sync.WaitGroup
	for i, item := range items {
		group.Go(func() { problems[i] = work(item) })
	}
	group.Wait()
	return errors.Join(problems...)
}

// awaitReady waits for a process that is not one of the earlier starts, since the outgoing one also answers probes.
func (p *Pods) awaitReady(ctx context.Context, m *Manifest, earlier startSet, steady time.Duration) error {
	what := m.pod.Name + " on " + p.Node
	crashes, readySince := startSet{}, time.Time{}
	return await.Every(ctx, localInterval, p.Timeout, what+" to be ready", func(ctx context.Context) error {
		starts, err := p.starts(ctx, m)
		if err != nil {
			return err
		}
		for _, start := range starts {
			// Only these are known to run for good once started.
			if start.Exited && !earlier[start.ID] && (slices.Contains(Components, m.pod.Name) || m.pod.Name == KubeVIP) {
				if crashes[start.ID] = true; len(crashes) >= crashLimit {
					return await.Abort(fmt.Errorf("%s keeps exiting: %s", what, p.exitReason(ctx, start.ID)))
				}
			}
		}
		if err := p.ready(ctx, m, starts, earlier); err != nil {
			readySince = time.Time{}
			return err
		}
		if readySince = cmp.Or(readySince, time.Now()); time.Since(readySince) < steady {
			return errors.New("it has only just become ready")
		}
		return nil
	})
}

func (p *Pods) ready(ctx context.Context, m *Manifest, starts []cri.Container, earlier startSet) error {
	running := slices.DeleteFunc(slices.Clone(starts), func(c cri.Container) bool { return !c.Running })
	if len(running) == 0 {
		return errors.New("the kubelet has not started it; see `journalctl -u kubelet`")
	}
	if len(running) > 1 || earlier[running[0].ID] {
		return errors.New("the earlier process is still running")
	}
	mismatch, err := p.mismatch(ctx, m, running[0])
	if err != nil {
		return err
	}
	if mismatch != "" {
		return errors.New(mismatch)
	}
	return p.answers(ctx, m)
}

func isRunning(c cri.Container) bool { return c.Running }

// answers asks the process itself whether it is ready.
func (p *Pods) answers(ctx context.Context, m *Manifest) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	if m.pod.Name == APIServer && p.Credentials != nil {
		local, err := p.Credentials.At(m.Endpoint())
		if err != nil {
			return err
		}
		return local.Ready(ctx)
	}
	return probe(ctx, m)
}

// probe makes the manifest's own HTTP check, without the kubelet's initial delay.
func probe(ctx context.Context, m *Manifest) error {
	container := m.container()
	check := cmp.Or(container.ReadinessProbe, container.LivenessProbe)
	if check == nil || check.HTTPGet == nil || !m.pod.Spec.HostNetwork || !slices.Contains(Components, m.pod.Name) {
		return nil
	}
	get := check.HTTPGet
	port := get.Port.String()
	for _, named := range container.Ports {
		if named.Name == port {
			port = strconv.Itoa(int(named.ContainerPort))
		}
	}
	// An unspecified address, which kubeadm copies from --bind-address, is reached over loopback.
	base := url.URL{Scheme: strings.ToLower(string(cmp.Or(get.Scheme, corev1.URISchemeHTTP))), Host: net.JoinHostPort(cmp.Or(get.Host, "localhost"), port)}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, base.String()+get.Path, nil)
	if err != nil {
		return err
	}
	// These components serve a self-signed certificate, and the request carries no credential.
	transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true} //nolint:gosec // See above.
	response, err := transport.RoundTrip(request)
	if err != nil {
		return fmt.Errorf("%s: %w", request.URL, err)
	}
	_ = response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answers %s", request.URL, response.Status)
	}
	return nil
}

func (p *Pods) exitReason(ctx context.Context, id string) string {
	details, err := p.Runtime.Inspect(ctx, id)
	if err != nil {
		return err.Error()
	}
	log, _ := os.ReadFile(details.LogPath)
	return cmp.Or(fatalLines(string(log)), details.Message, "its log is empty")
}

// fatalLines quotes a container's log, with the cause of its exit first.
func fatalLines(log string) string {
	var lines []string
	for line := range strings.Lines(log) {
		// Each line starts with a time, a stream and a tag.
		fields := strings.SplitN(strings.TrimSpace(line), " ", 4)
		if len(fields) == 4 {
			lines = append(lines, fields[3])
		}
	}
	return command.Evidence(strings.Join(lines, "\n"), logLines)
}
