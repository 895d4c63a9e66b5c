package inventory

import (
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/kuberefit/kuberefit/internal/cluster/drain"
)

// Draining holds the variables that say whether and how one node is drained. Each host has its own.
type Draining struct {
	DrainNodes       bool   `json:"drain_nodes"`
	AlwaysCordon     bool   `json:"upgrade_node_always_cordon"`
	DrainPodSelector string `json:"drain_pod_selector"`
	DrainFallback    bool   `json:"drain_fallback_enabled"`
	FailIfDrainFails bool   `json:"upgrade_node_fail_if_drain_fails"`

	ConfirmBefore bool          `json:"upgrade_node_confirm"`
	PauseBefore   time.Duration `json:"upgrade_node_pause_seconds"`
	ConfirmAfter  bool          `json:"upgrade_node_post_upgrade_confirm"`
	PauseAfter    time.Duration `json:"upgrade_node_post_upgrade_pause_seconds"`

	GracePeriod          int64         `json:"drain_grace_period"`
	DrainTimeout         time.Duration `json:"drain_timeout"`
	Retries              uint          `json:"drain_retries"`
	RetryDelay           time.Duration `json:"drain_retry_delay_seconds"`
	FallbackGracePeriod  int64         `json:"drain_fallback_grace_period"`
	FallbackTimeout      time.Duration `json:"drain_fallback_timeout"`
	FallbackRetries      uint          `json:"drain_fallback_retries"`
	FallbackRetryDelay   time.Duration `json:"drain_fallback_retry_delay_seconds"`
	UncordonAfterFailure bool          `json:"upgrade_node_uncordon_after_drain_failure"`
}

func defaultDraining() Draining {
	return Draining{
		DrainNodes: true, FailIfDrainFails: true, UncordonAfterFailure: true,
		GracePeriod: -1, DrainTimeout: 360 * time.Second, Retries: 3, RetryDelay: 10 * time.Second,
		FallbackGracePeriod: -1, FallbackTimeout: 360 * time.Second, FallbackRetryDelay: 10 * time.Second,
	}
}

// Check finds the values that would fail a drain once the control plane has moved.
func (d Draining) Check() error {
	var problems []error
	if _, err := labels.Parse(d.DrainPodSelector); err != nil {
		problems = append(problems, fmt.Errorf("drain_pod_selector is not a label selector: %w", err))
	}
	if d.DrainTimeout <= 0 || d.FallbackTimeout <= 0 {
		problems = append(problems, errors.New("drain_timeout and drain_fallback_timeout must be more than zero, since a drain may not wait forever"))
	}
	return errors.Join(problems...)
}

// Options returns them as a drain takes them.
func (d Draining) Options() drain.Options {
	policies := []drain.Policy{{GraceSeconds: drain.Grace(d.GracePeriod), Timeout: d.DrainTimeout, Retries: int(d.Retries), RetryDelay: d.RetryDelay}}
	if d.DrainFallback {
		policies = append(policies, drain.Policy{
			Delete: true, GraceSeconds: drain.Grace(d.FallbackGracePeriod), Timeout: d.FallbackTimeout, Retries: int(d.FallbackRetries), RetryDelay: d.FallbackRetryDelay,
		})
	}
	return drain.Options{TakeOver: d.AlwaysCordon, PodSelector: d.DrainPodSelector, Policies: policies, TolerateBlocked: !d.FailIfDrainFails, KeepCordon: !d.UncordonAfterFailure}
}

// ExpectsDrain names a variable that counts on the node being drained, as it always is under Kubespray, or returns "".
// People reboot nodes in these hooks and pauses.
func (s Settings) ExpectsDrain() string {
	for _, each := range []struct {
		name string
		set  bool
	}{
		{"post_upgrade_hooks", len(s.PostUpgradeHooks) > 0},
		{"refit_hooks_before_drain", len(s.HooksBeforeDrain) > 0},
		{"refit_hooks_while_drained", len(s.HooksWhileDrained) > 0},
		{"refit_hooks_before_uncordon", len(s.HooksBeforeUncordon) > 0},
		{"upgrade_node_post_upgrade_confirm", s.ConfirmAfter},
		{"upgrade_node_post_upgrade_pause_seconds", s.PauseAfter > 0},
		{"upgrade_node_confirm", s.ConfirmBefore},
		{"upgrade_node_pause_seconds", s.PauseBefore > 0},
		{"upgrade_node_always_cordon", s.AlwaysCordon},
	} {
		if each.set {
			return each.name
		}
	}
	return ""
}
