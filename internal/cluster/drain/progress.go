package drain

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	concurrentRemovals = 16
	refusalPause       = 2 * time.Second
	// A second pass takes the pods that were bound as the cordon landed. More would chase
	// for ever a controller that names the node in its template.
	maxPasses = 2
)

// target is a pod that has to go.
type target struct {
	answer
	askedAt time.Time
}

// progress is the state of one drain, across its attempts and policies.
type progress struct {
	Report
	node     Node
	selector string
	targets  map[types.UID]*target
	passes   int
	// revision is that of the last look at the pods, or "" when the next should not wait for a change.
	revision string
}

func newProgress(node Node, selector string) *progress {
	return &progress{node: node, selector: selector, targets: map[types.UID]*target{}}
}

// forgetRefusals has the next round ask for every pod at once.
func (p *progress) forgetRefusals() {
	p.revision = ""
	for _, target := range p.targets {
		target.askedAt, target.hopeless = time.Time{}, false
	}
}

// advance looks at the node once and asks for the removals that are due. It returns nil when the node is drained.
func (p *progress) advance(ctx context.Context, policy Policy) error {
	if p.revision != "" {
		// A budget that gains room, and a node that fails, show in no pod.
		p.node.Client.AwaitChange(ctx, podsPath, p.node.podSelector(p.selector), p.revision, refusalPause)
	}
	pods, err := p.remaining(ctx)
	if err != nil || len(pods) == 0 {
		return err
	}
	if err := p.removeDue(ctx, pods, policy); err != nil {
		return err
	}
	blocked := &BlockedError{}
	for _, pod := range pods {
		target := p.targets[pod.UID]
		reason := target.refusal
		if pod.DeletionTimestamp != nil || reason == "" {
			reason = "still terminating"
			if len(pod.Finalizers) > 0 {
				reason += ", with the finalizers " + strings.Join(pod.Finalizers, ", ")
			}
		}
		blocked.Reasons = append(blocked.Reasons, podName(pod)+": "+reason)
		blocked.hopeless = blocked.hopeless || target.hopeless
	}
	slices.Sort(blocked.Reasons)
	return blocked
}

// remaining returns the pods to wait for. When there are none, those that have arrived since become targets.
func (p *progress) remaining(ctx context.Context) ([]*corev1.Pod, error) {
	node, err := p.node.read(ctx)
	if err != nil {
		return nil, err
	}
	pods, revision, err := p.node.movablePods(ctx, p.selector)
	if err != nil {
		return nil, err
	}
	p.revision, p.Stranded, p.Returned = revision, nil, nil
	var known, arrived []*corev1.Pod
	for _, pod := range pods {
		switch {
		case pod.DeletionTimestamp != nil && checkReady(node) != nil:
			p.Stranded = append(p.Stranded, podName(&pod))
		case p.targets[pod.UID] != nil:
			known = append(known, &pod)
		case p.passes == maxPasses, p.passes > 0 && toleratesCordon(&pod):
			p.Returned = append(p.Returned, podName(&pod))
		default:
			arrived = append(arrived, &pod)
		}
	}
	if len(known) > 0 {
		return known, nil
	}
	p.passes++
	for _, pod := range arrived {
		p.targets[pod.UID] = &target{}
	}
	return arrived, nil
}

func (p *progress) removeDue(ctx context.Context, pods []*corev1.Pod, policy Policy) error {
	due := slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool {
		return pod.DeletionTimestamp != nil && !shortensGrace(pod, policy) || time.Since(p.targets[pod.UID].askedAt) < refusalPause
	})
	answers, failures := make([]answer, len(due)), make([]error, len(due))
	slots := make(chan struct{}, concurrentRemovals)
	var group sync.WaitGroup
	for i, pod := range due {
		slots <- struct{}{}
		group.Go(func() {
			answers[i], failures[i] = p.node.remove(ctx, pod, policy)
			<-slots
		})
	}
	group.Wait()

	for i, pod := range due {
		if failures[i] == nil {
			*p.targets[pod.UID] = target{answer: answers[i], askedAt: time.Now()}
		}
		switch {
		case !answers[i].accepted:
		case policy.Delete:
			p.Deleted = append(p.Deleted, podName(pod))
		default:
			p.Evicted = append(p.Evicted, podName(pod))
		}
	}
	return cmp.Or(failures...)
}

// shortensGrace reports whether asking again would hurry a terminating pod.
func shortensGrace(pod *corev1.Pod, policy Policy) bool {
	return policy.GraceSeconds != nil && pod.DeletionGracePeriodSeconds != nil && *policy.GraceSeconds < *pod.DeletionGracePeriodSeconds
}
