package system

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kuberefit/kuberefit/internal/await"
	"github.com/kuberefit/kuberefit/internal/cluster/drain"
	"github.com/kuberefit/kuberefit/internal/cluster/kube"
	"github.com/kuberefit/kuberefit/internal/component/etcdservice"
	"github.com/kuberefit/kuberefit/internal/health"
	"github.com/kuberefit/kuberefit/internal/host/command"
	"github.com/kuberefit/kuberefit/internal/host/hostfs"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/internal/host/staticpod"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

const (
	journalName   = "reboot.json"
	journalFormat = 1

	bootUnit     = "kuberefit-start.service"
	bootUnitPath = "/etc/systemd/system/" + bootUnit
	bootScript   = "start-after-boot.sh"
	// The control plane stays out of service through the boot, so that the run can turn clients away from its start. If no run comes, this unit starts it.
	bootUnitText = `[Unit]
Description=kuberefit stands by to start the control plane after its reboot

[Service]
ExecStart=/bin/sh -c "sleep 40; flock %s /bin/sh %s"

[Install]
WantedBy=multi-user.target
`
)

// journal is a stored format. It exists from when a reboot is owed until the node has been checked after it.
type journal struct {
	Format int `json:"version"`
	// Boot is the kernel's id of the boot that is to end.
	Boot string `json:"boot"`
	// Health is what worked before, and StaticPods names those that ran.
	Health     health.NodeRecord `json:"health,omitzero"`
	StaticPods []string          `json:"static_pods,omitempty"`
}

func readJournal(state node.State) (j journal, err error) {
	err = state.ReadRecord(journalName, journalFormat, &j)
	return j, err
}

func bootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // Every Linux has it.
	return strings.TrimSpace(string(id))
}

func (j journal) owed() bool     { return j.Format != 0 && j.Boot == bootID() }
func (j journal) rebooted() bool { return j.Format != 0 && j.Boot != bootID() }

// StillUp reports whether a reboot is owed and has not happened.
func StillUp(state node.State) (bool, error) {
	j, err := readJournal(state)
	return j.owed(), err
}

// Reboot records what works, takes the node's parts of the control plane out of service, and has systemd reboot it at release or when this process ends.
func (s System) Reboot(ctx context.Context, client *kube.Client, gate *health.Gate) (release func(), err error) {
	j := journal{Format: journalFormat, Boot: bootID(), Health: gate.RecordNode(ctx, s.ProbeHost(client))}
	pods, errPods := s.Pods.Running(ctx)
	for _, pod := range pods {
		j.StaticPods = append(j.StaticPods, pod.Name())
	}
	if err := errors.Join(errPods, s.awaitOthers(ctx, client)); err != nil {
		return nil, err
	}
	if err := errors.Join(s.State.WriteRecord(journalName, j), s.installBootUnit(ctx)); err != nil {
		return nil, err
	}
	// The pause lets the module's answer out.
	if release, err = command.StandBy(ctx, filepath.Join(string(s.State), journalName), "reboot", "sleep 2; systemctl reboot"); err != nil {
		return nil, err
	}
	if err := s.Pods.Park(ctx); err != nil {
		s.Warn("The control plane on %s did not stop in order before its reboot: %v", s.Host.Name, err)
	}
	return release, nil
}

func (s System) awaitOthers(ctx context.Context, client *kube.Client) error {
	if s.Host.APIEndpoint != "" && !slices.Contains(s.Parameters.Waive, plan.HealthCheck) {
		if _, err := s.AwaitPeers(ctx, client, s.Parameters.Waive); err != nil {
			return err
		}
	}
	members, err := etcdservice.Find(ctx)
	for _, member := range members {
		if err == nil {
			_, err = member.StepAside(ctx, s.Timeout, slices.Contains(s.Parameters.Waive, plan.EtcdHealthCheck))
		}
	}
	return err
}

func (s System) installBootUnit(ctx context.Context) error {
	if s.Host.APIEndpoint == "" {
		return nil
	}
	script := filepath.Join(string(s.State), bootScript)
	err := errors.Join(hostfs.Write(script, []byte(staticpod.UnparkScript(node.ManifestDir)+"\n"), 0o600), hostfs.Write(bootUnitPath, fmt.Appendf(nil, bootUnitText, s.State, script), 0o644))
	if err == nil {
		_, err = node.Systemctl(ctx, "enable", bootUnit)
	}
	return err
}

// Finish starts the control plane after a reboot, and requires what worked before it. There is no way back, so a failure leaves the node cordoned.
func (s System) Finish(ctx context.Context, gate *health.Gate) error {
	j, err := readJournal(s.State)
	if err != nil || !j.rebooted() {
		return err
	}
	if err := s.awaitServices(ctx, j); err != nil {
		return fmt.Errorf("after its reboot: %w", err)
	}
	gate.KeepRecorded(s.ProbeHost(s.Pods.Credentials), j.Health)
	if err := gate.Require(ctx); err != nil {
		return err
	}
	if hostfs.IsRegular(bootUnitPath) {
		_, err = node.Systemctl(ctx, "disable", "--now", bootUnit)
	}
	return errors.Join(err, os.RemoveAll(bootUnitPath), os.RemoveAll(filepath.Join(string(s.State), bootScript)), os.Remove(filepath.Join(string(s.State), journalName)))
}

func (s System) awaitServices(ctx context.Context, j journal) error {
	if err := await.Until(ctx, s.Timeout, "the container runtime to start", s.Runtime.Ping); err != nil {
		return err
	}
	members, err := etcdservice.Find(ctx)
	for _, member := range members {
		err = errors.Join(err, member.AwaitHealthy(ctx, s.Timeout))
	}
	if err != nil {
		return err
	}
	if err := s.Pods.Resume(ctx, j.StaticPods); err != nil {
		return err
	}
	return await.Until(ctx, s.Timeout, "node "+s.Host.Name+" to be Ready", func(ctx context.Context) error {
		var object corev1.Node
		switch err := s.Pods.Credentials.Get(ctx, "/api/v1/nodes/"+s.Host.Name, &object); {
		case err != nil:
			return err
		case object.Status.NodeInfo.BootID != bootID():
			return errors.New("its kubelet has not reported since the reboot; see `journalctl -u kubelet`")
		case !drain.NodeReady(&object):
			return errors.New("it is not Ready; see `kubectl describe node " + s.Host.Name + "`")
		}
		return nil
	})
}
