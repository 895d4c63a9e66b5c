package staticpod

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kuberefit/kuberefit/internal/cluster/kube"
	"github.com/kuberefit/kuberefit/internal/host/cri"
	"github.com/kuberefit/kuberefit/internal/host/hostfs"
	"github.com/kuberefit/kuberefit/internal/host/undo"
)

const (
	// An API server closes its listener at once and then waits for watches that never end.
	// This is the time that ordinary requests in flight get.
	apiServerGrace = 2 * time.Second
	// Time for etcd to hand its leadership on.
	defaultGrace = 10 * time.Second
)

// Runtime is the part of [cri.Runtime] that a restart uses.
type Runtime interface {
	Containers(ctx context.Context, namespace, pod, name string) ([]cri.Container, error)
	Inspect(ctx context.Context, id string) (cri.Details, error)
	Stop(ctx context.Context, id string, grace time.Duration) error
	ImageRefs(ctx context.Context, image string) ([]string, error)
}

// Pods are the static pods of this node.
type Pods struct {
	Dir     string
	Node    string
	Runtime Runtime
	// Credentials are for the API server's /readyz, which may refuse anonymous callers.
	Credentials *kube.Client
	// BackupDir receives each manifest that is replaced.
	BackupDir string
	// StandBy, unless it is nil, is called before any component is stopped. See the function of that name.
	StandBy func(ctx context.Context, dir string) (release func(), err error)
	// Timeout bounds the wait for each component.
	Timeout time.Duration
	// ShutPort, unless it is nil, has the API server's host:port refuse other hosts until open is called.
	ShutPort func(endpoint string) (open func())
	// YieldEtcd, unless it is nil, is called before etcd is stopped.
	YieldEtcd func(context.Context)
	// YieldAddress, unless it is nil, is called before the API server is stopped.
	YieldAddress func(context.Context)
	// Verify, unless it is nil, has the last word on components that have come up from new manifests.
	Verify func(context.Context) error
	// Kubelet, unless it is nil, starts in the next swap. It then has the last word.
	Kubelet NewKubelet

	// leaving holds the kubelet's directories of the pods that were just parked.
	leaving          []string
	openPort         func()
	apiServerStarted time.Time
}

// Swap starts each of these components once from its new manifest, and returns when all are ready. A manifest equal
// to the present one is a plain restart. If one does not come up, the earlier manifests are put back.
// restoreFiles, unless it is nil, puts back the other files that the components read.
func (p *Pods) Swap(ctx context.Context, next Set, restoreFiles func() error) error {
	present, err := p.prepare(next)
	if err != nil {
		return undo.Done(err) // Nothing has been touched.
	}
	end, err := p.begin(ctx)
	if err != nil {
		return err
	}
	defer end()
	if p.Kubelet != nil {
		return p.swapWithKubelet(ctx, present, next, restoreFiles)
	}

	touched, failure := p.restartInOrder(ctx, present, next)
	if failure == nil {
		if err := p.awaitOtherPods(ctx, present, touched); err != nil || p.Verify == nil {
			return err
		}
		if failure = p.Verify(ctx); failure == nil {
			return nil
		}
	}
	if ctx.Err() != nil || p.mayHaveEncrypted(present, next, touched) {
		return failure
	}
	if restoreFiles != nil {
		if err := restoreFiles(); err != nil {
			return fmt.Errorf("%w\nPutting the earlier files back failed too (copies are in %s): %w", failure, p.BackupDir, err)
		}
	}
	return p.rollBack(ctx, present, next, touched, restoreFiles != nil, failure)
}

// mayHaveEncrypted reports whether a new API server may have written what its predecessor cannot read. A caller that verifies has planned phases for that.
func (p *Pods) mayHaveEncrypted(present, next Set, touched []string) bool {
	const encryption = "encryption-provider-config"
	cameUp := next[APIServer] != nil && present[APIServer] != nil && slices.Contains(touched, APIServer) && touched[len(touched)-1] != APIServer
	return cameUp && p.Verify == nil && present[APIServer].Flag(encryption) != next[APIServer].Flag(encryption)
}

// raisedEtcd reports whether a member came up on a new minor version, and so may have raised the cluster's version.
func raisedEtcd(present, next Set, touched []string) bool {
	return len(touched) > 1 && touched[0] == Etcd && next[Etcd].Version().Minor() != present[Etcd].Version().Minor()
}

func (p *Pods) rollBack(ctx context.Context, present, next Set, touched []string, filesChanged bool, failure error) error {
	back := Set{}
	for _, component := range touched {
		raised := component == Etcd && raisedEtcd(present, next, touched)
		if present[component] != nil && !raised && (filesChanged && component != Etcd || len(Diff(present[component], next[component])) > 0) {
			back[component] = present[component]
		}
	}
	if len(back) == 0 {
		return failure
	}
	if _, err := p.restartInOrder(ctx, present, back); err != nil {
		return fmt.Errorf("%w\nPutting the earlier manifests back failed too (copies are in %s): %w", failure, p.BackupDir, err)
	}
	// Those whose turn never came are still parked, with their earlier manifests.
	if err := errors.Join(p.Recover(ctx), p.awaitOtherPods(ctx, present, []string{APIServer})); err != nil {
		return fmt.Errorf("%w\nThe earlier manifests are back: %w", failure, err)
	}
	restored := slices.DeleteFunc(slices.Clone(Components), func(component string) bool { return back[component] == nil })
	return undo.Done(fmt.Errorf("%w\nThe earlier %s on %s is back and ready", failure, strings.Join(restored, ", "), p.Node))
}

// restartInOrder returns the components that it began to start, in order.
func (p *Pods) restartInOrder(ctx context.Context, present, next Set) (touched []string, err error) {
	next = maps.Clone(next)
	// Left running, the API server would keep etcd from stopping and stall its own clients.
	if next[Etcd] != nil && next[APIServer] == nil {
		next[APIServer] = present[APIServer]
	}
	if err := p.parkAll(ctx, present, next); err != nil {
		return nil, err
	}
	p.awaitCleared(ctx)
	// Each group starts as soon as the one before answers, and at the end all must have stayed up.
	earlier := map[string]startSet{}
	for _, group := range startGroups() {
		group = slices.DeleteFunc(group, func(component string) bool { return next[component] == nil })
		touched = append(touched, group...)
		if err := p.start(ctx, group, next, earlier); err != nil {
			return touched, err
		}
	}
	return touched, concurrently(touched, func(component string) error {
		return p.awaitReady(ctx, next[component], earlier[component], steadyTime)
	})
}

// parkAll stops the controllers first, while their leases can still be given up.
func (p *Pods) parkAll(ctx context.Context, present, chosen Set) error {
	if chosen[APIServer] != nil && p.YieldAddress != nil && hostfs.IsRegular(Path(p.Dir, APIServer)) {
		p.YieldAddress(ctx)
	}
	for _, group := range slices.Backward(startGroups()) {
		var outgoing []*Manifest
		for _, component := range group {
			if chosen[component] != nil && hostfs.IsRegular(Path(p.Dir, component)) {
				outgoing = append(outgoing, cmp.Or(present[component], chosen[component]))
				if err := p.park(ctx, component, outgoing[len(outgoing)-1]); err != nil {
					return err
				}
			}
		}
		err := concurrently(outgoing, func(m *Manifest) error {
			err := p.awaitStop(ctx, m)
			if err == nil && m.pod.Name == ControllerManager {
				p.releaseLease(ctx, present[APIServer])
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// startGroups puts each component after the one that it depends on.
func startGroups() [][]string { return [][]string{{Etcd}, {APIServer}, {ControllerManager, Scheduler}} }

// start puts parked components in service with these manifests, and waits until they answer. It notes their earlier starts.
func (p *Pods) start(ctx context.Context, components []string, next Set, earlier map[string]startSet) error {
	for _, component := range components {
		if component == APIServer {
			p.turnClientsAway(next[APIServer])
			p.apiServerStarted = time.Now()
		}
		outgoing, err := p.starts(ctx, next[component])
		if err == nil {
			err = p.write(component, next[component])
		}
		if err != nil {
			return err
		}
		earlier[component] = newStartSet(outgoing)
	}
	for _, component := range components {
		if err := p.awaitReady(ctx, next[component], earlier[component], 0); err != nil {
			return err
		}
		if component == APIServer {
			p.letClientsIn()
		}
	}
	return nil
}

func (p *Pods) write(component string, m *Manifest) error {
	if err := p.writeInPlace(component, m); err != nil {
		return err
	}
	return p.unpark(component)
}

// writeInPlace leaves a parked component parked.
func (p *Pods) writeInPlace(component string, m *Manifest) error {
	path := Path(p.Dir, component)
	if hostfs.IsRegular(ParkedPath(p.Dir, component)) && !hostfs.IsRegular(path) {
		path = ParkedPath(p.Dir, component)
	}
	if onDisk, err := Read(path); err != nil || len(Diff(onDisk, m)) > 0 {
		return hostfs.Write(path, m.raw, 0o600)
	}
	return nil
}

// Write puts the manifests in place and leaves the rest to the kubelet: no order, no wait, no rollback.
func (p *Pods) Write(next Set) error {
	if _, err := p.prepare(next); err != nil {
		return err
	}
	for component, m := range next {
		if err := p.write(component, m); err != nil {
			return err
		}
	}
	return nil
}

// Around takes every component out of service, calls change, which starts a new kubelet, and brings them back in order.
func (p *Pods) Around(ctx context.Context, change func(context.Context) error) error {
	return p.Without(ctx, func(ctx context.Context) error {
		p.leaving = nil // The new kubelet has no memory of them.
		return change(ctx)
	})
}

// Without is [Pods.Around] for a change that the kubelet outlives.
func (p *Pods) Without(ctx context.Context, change func(context.Context) error) error {
	present, err := Load(p.Dir)
	if err != nil {
		return err
	}
	end, err := p.begin(ctx)
	if err != nil {
		return err
	}
	defer end()
	if err := p.parkAll(ctx, present, present); err != nil {
		return err
	}
	if err := change(ctx); err != nil {
		return err
	}
	_, err = p.restartInOrder(ctx, present, present)
	return err
}

func (p *Pods) stop(ctx context.Context, m *Manifest, starts []cri.Container) error {
	grace := defaultGrace
	if m.pod.Name == APIServer {
		grace = shutdownDelay(m) + apiServerGrace
	}
	for _, start := range starts {
		if !start.Running {
			continue
		}
		// The kubelet is stopping it too, and may remove it first.
		if err := p.Runtime.Stop(ctx, start.ID, grace); err != nil && p.stillRuns(ctx, m, start.ID) {
			return fmt.Errorf("%s: %w", m.pod.Name, err)
		}
	}
	return nil
}

func (p *Pods) stillRuns(ctx context.Context, m *Manifest, id string) bool {
	starts, err := p.starts(ctx, m)
	return err != nil || slices.ContainsFunc(starts, func(c cri.Container) bool { return c.ID == id && c.Running })
}

// prepare checks the new manifests, and returns the present ones after backing them up.
func (p *Pods) prepare(next Set) (Set, error) {
	present, err := Load(p.Dir)
	if err == nil && next[Etcd] != nil {
		err = checkEtcdData(next[Etcd])
	}
	if err == nil {
		err = os.MkdirAll(p.BackupDir, 0o700)
	}
	if err != nil {
		return nil, err
	}
	for component, m := range next {
		if old := present[component]; old != nil && len(Diff(old, m)) > 0 {
			if err := hostfs.Write(filepath.Join(p.BackupDir, component+".yaml"), old.raw, 0o600); err != nil {
				return nil, err
			}
		}
	}
	return present, nil
}
