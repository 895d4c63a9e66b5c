package health

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kuberefit/kuberefit/internal/cluster/kube"
	"github.com/kuberefit/kuberefit/internal/host/command"
	"github.com/kuberefit/kuberefit/internal/host/cri"
	"github.com/kuberefit/kuberefit/internal/host/hostfs"
)

const podPatience = 20 * time.Second

// Change is what a gate is for, among those of one node.
type Change string

// The changes.
const (
	OfKubernetes Change = ""
	OfRuntime    Change = "-runtime"
	OfPackages   Change = "-packages"
	OfReboot     Change = "-reboot"
)

// podNames all differ, since the kubelet puts off a static pod whose namesake is still going.
func (c Change) podNames() (before, after string) {
	return probeName + "-before" + string(c), probeName + "-after" + string(c)
}

func (g *Gate) probePods(host Host) (before, after *probePod) {
	before, after = &probePod{Host: host, node: g.Node}, &probePod{Host: host, node: g.Node}
	before.name, after.name = g.Change.podNames()
	return before, after
}

// Host is the node that the module runs on.
type Host struct {
	// Client has the node's own credential.
	Client      *kube.Client
	Runtime     *cri.Runtime
	ManifestDir string
}

// probePod is a static pod on the pod network. That needs no scheduler, no uncordon and no right that a worker lacks.
type probePod struct {
	Host
	name, node string
	written    time.Time
	release    func()
	pid        int
}

var errFull = errors.New("the node has no room for another pod")

func (p *probePod) path() string { return filepath.Join(p.ManifestDir, p.name+".yaml") }

func (p *probePod) fullName() string { return p.name + "-" + p.node }

// write makes sure of room first, since the kubelet would evict another pod for a static one.
func (p *probePod) write(ctx context.Context) error {
	var node corev1.Node
	pods, errPods := podsOn(ctx, p.Client, p.node)
	image, errImage := p.Runtime.SandboxImage(ctx)
	if err := errors.Join(errPods, errImage, p.Client.Get(ctx, "/api/v1/nodes/"+p.node, &node)); err != nil {
		return err
	}
	pods = slices.DeleteFunc(pods, func(pod corev1.Pod) bool {
		return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
	})
	if int64(len(pods))+2 > node.Status.Allocatable.Pods().Value() {
		return errFull
	}
	meta := object{"name": p.name, "namespace": metav1.NamespaceSystem, "annotations": object{"kuberefit.io/probe": rand.Text()}}
	manifest, err := json.Marshal(object{"apiVersion": "v1", "kind": "Pod", "metadata": meta, "spec": podSpec(image)})
	p.written = time.Now().Truncate(time.Second)
	if err = errors.Join(err, hostfs.Write(p.path(), manifest, 0o600)); err == nil {
		p.release, err = command.StandBy(ctx, p.path(), "remove its probe pod", fmt.Sprintf("rm -f %q", p.path()))
	}
	return err
}

func (p *probePod) start(ctx context.Context) error {
	if p.release == nil {
		if err := p.write(ctx); err != nil {
			return err
		}
	}
	starts, err := p.Runtime.Containers(ctx, metav1.NamespaceSystem, p.fullName(), "probe")
	if len(starts) == 0 || !starts[0].Running || starts[0].Created.Before(p.written) {
		return errors.Join(err, errors.New("the probe pod is not running"))
	}
	details, err := p.Runtime.Inspect(ctx, starts[0].ID)
	p.pid = details.PID
	return err
}

// remove leaves to the kubelet what it cannot do.
func (p *probePod) remove(ctx context.Context) {
	if os.Remove(p.path()) == nil {
		_ = p.Client.Delete(ctx, podsPath+"/"+p.fullName(), metav1.NewDeleteOptions(0))
	}
	if p.release != nil {
		p.release()
	}
}

// checks returns the pod's start, and then what needs the pod.
func (p *probePod) checks() []Check {
	return []Check{
		{Name: "new-pod", What: "a new pod to start on " + p.node, Look: "journalctl -u kubelet", Patience: 3 * podPatience, Run: p.start},
		{Name: "dns", What: "a pod on " + p.node + " to resolve a Service's name and reach it", Look: "kubectl -n kube-system get pods -o wide", Run: p.reachByName},
		{Name: "logs", What: "the API server to read a pod's log from " + p.node, Look: "journalctl -u kubelet", Run: func(ctx context.Context) error {
			return p.Client.Get(ctx, podsPath+"/"+p.fullName()+"/log", nil)
		}},
	}
}

// KeepNode requires of a node that its pods stay ready, and that a new one starts, resolves a name and has a log to read.
func (g *Gate) KeepNode(ctx context.Context, host Host) {
	before, after := g.probePods(host)
	g.atClose(after.remove)
	g.record(func() []Check {
		defer before.remove(ctx)
		chain, tried := g.pods(ctx, host.Client), before.checks()
		if !g.starts(ctx, before) {
			return chain
		}
		for i, check := range after.checks() {
			if i == 0 || g.works(ctx, tried[i], 2*recordPatience) {
				chain = append(chain, after.unlessFull(check))
			}
		}
		return chain
	})
}

func (g *Gate) starts(ctx context.Context, p *probePod) bool {
	return !g.Waives("new-pod") && !errors.Is(p.start(ctx), errFull) && g.works(ctx, p.checks()[0], podPatience)
}

// unlessFull passes on a node that the change has left no room for the pod.
func (p *probePod) unlessFull(c Check) Check {
	run := c.Run
	c.Run = func(ctx context.Context) error {
		if p.release == nil && errors.Is(p.start(ctx), errFull) {
			return nil
		}
		return run(ctx)
	}
	return c
}
