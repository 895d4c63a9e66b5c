package rollout

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/kuberefit/kuberefit/internal/component"
	"github.com/kuberefit/kuberefit/internal/component/controlplane"
	"github.com/kuberefit/kuberefit/internal/component/etcdservice"
	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/host/binaries"
	"github.com/kuberefit/kuberefit/internal/host/hostfs"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/pkg/plan"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// Needs lists the files that the controller is to fetch before the host is observed again.
type Needs []binaries.File

func (Needs) Error() string { return "the controller has yet to push the files" }

// Request is all that the controller needs to fetch one of them.
type Request struct {
	Name, URL, Checksum, SumsURL, CacheDir string
	ValidateCerts                          bool
}

// Requests leaves out a file whose address is bad, which the host then reports.
func (n Needs) Requests(d inventory.Downloads) []Request {
	requests := []Request{}
	for _, file := range n {
		if address, err := file.Address(); err == nil && !slices.ContainsFunc(requests, func(r Request) bool { return r.Name == file.Names[0] }) {
			requests = append(requests, Request{file.Names[0], address.String(), file.Checksum, file.SumsAddress(address).String(), d.CacheDir, d.ValidateCerts})
		}
	}
	return requests
}

// The variables that a host uses whenever it has that part. An address only counts when its file is fetched.
var (
	ofEtcd = regexp.MustCompile(`^etcd_([^d]|d[^o])`)
	ofNode = regexp.MustCompile(`^(containerd|runc|crictl|cni)_(version|bin_dir)$|^(pod_infra|system_upgrade|nginx|haproxy)`)
	ofDNS  = regexp.MustCompile(`^(coredns|nodelocaldns)_`)
)

// OnlyEtcd reports whether a host is in the run for its etcd alone.
func (v Variables) OnlyEtcd() bool {
	return slices.Contains(v.Groups, "etcd") && !slices.Contains(v.Groups, "k8s_cluster")
}

// ObserveEtcdHost is [ObserveHost] for such a host. A preview leaves no download behind.
func ObserveEtcdHost(ctx context.Context, v Variables, preview bool) (*Member, inventory.Host, error) {
	scratch := node.DefaultState
	if preview {
		dir, err := hostfs.BinaryDir()
		if err != nil {
			return nil, inventory.Host{}, err
		}
		defer os.RemoveAll(dir)
		scratch = node.State(dir)
	}
	if err := node.DefaultState.AwaitQuiet(ctx, v.Settings.Timeout); err != nil {
		return nil, inventory.Host{}, err
	}
	member := &Member{Host: node.Host{Name: v.InventoryName}, InventoryName: v.InventoryName, OnlyEtcd: true, Steering: v.Settings.Steering, Draining: v.Settings.Draining}
	releases, err := member.observeEtcd(ctx, v)
	if member.Etcd != nil {
		member.Etcd.Downloads, err = member.stage(ctx, scratch, &v, releases, nil)
	}
	return member, inventory.Host{Parameters: v.Settings.Parameters(), OnlyEtcd: true}, err
}

func (m *Member) observeEtcd(ctx context.Context, v Variables) ([]binaries.Release, error) {
	if !slices.Contains(v.Groups, "etcd") || !v.Settings.Selects(inventory.EtcdTag) {
		return nil, nil
	}
	host, err := etcdservice.Observe(ctx, m.Name, node.DefaultState, v.Settings.Parameters())
	if host == nil {
		if stacked := hostfs.IsRegular(node.ManifestDir + "/etcd.yaml"); err == nil && !stacked && v.Settings.EtcdVersion != "" {
			m.Findings = append(m.Findings, plan.Finding{Check: plan.EtcdCheck, Node: m.Name, Message: "etcd_version has no effect, since no etcd.service runs the binary here with an environment file"})
		}
		return nil, err
	}
	m.Etcd, m.Findings = &host.EtcdHost, slices.Concat(m.Findings, host.Findings, v.Unresolved.Refusals(m.Name, ofEtcd))
	return host.Releases, nil
}

func (m *Member) observeSoftware(ctx context.Context, machine *controlplane.Machine, v *Variables, course Course) (software component.Software, err error) {
	releases, err := m.observeEtcd(ctx, *v)
	if err != nil {
		return software, err
	}
	if software, err = component.ObserveSoftware(ctx, machine, v.Settings.Parameters(), !course.Verifies); err != nil {
		return software, err
	}
	if m.Findings = append(m.Findings, v.Unresolved.Refusals(m.Name, ofNode)...); m.APIEndpoint != "" {
		m.Findings = append(m.Findings, v.Unresolved.Refusals(m.Name, ofDNS)...)
	}
	var files []binaries.File
	target := v.Settings.Version
	if target.IsZero() && v.Settings.ByController() {
		target = clusterVersion(ctx, machine)
	}
	route := append(slices.Clip(course.Via), target)
	stops := plan.KubeletStops(m.Binary("kubelet").Version, route)
	for _, hop := range route {
		for _, binary := range machine.Host.Binaries {
			// A control-plane node runs each hop's kubeadm.
			if binary.Version != hop && binary.Version.Minor() <= hop.Minor() && binary.Manager == "" && (slices.Contains(stops, hop) || binary.Name == "kubeadm" && m.APIEndpoint != "") {
				files = append(files, v.Settings.Instead(target, hop).Source(hop).File(binary.Name))
			}
		}
	}
	scratch, before := node.State(machine.Scratch()), len(m.Findings)
	if software.Downloads, err = m.stage(ctx, scratch, v, slices.Concat(releases, software.Runtime.Releases), files); err != nil || len(m.Findings) > before {
		return software, err
	}
	return software, software.Runtime.Try(ctx, scratch.ReleaseDir())
}

// stage fetches the releases now, since a plan is only true if they can be had. It lists their files, and others that the host will need.
func (m *Member) stage(ctx context.Context, scratch node.State, v *Variables, releases []binaries.Release, files []binaries.File) ([]plan.Download, error) {
	v.Settings.PushedDir = scratch.PushedDir()
	if err := takePushed(v.Pushed, scratch.PushedDir()); err != nil {
		return nil, err
	}
	for _, release := range releases {
		files = append(files, release.Files()...)
	}
	source := v.Settings.Source(version.Version{})
	if needs := slices.DeleteFunc(slices.Clone(files), source.Pushed); len(needs) > 0 && v.Settings.ByController() && v.Pushed == "" {
		return nil, Needs(needs)
	}
	for _, release := range releases {
		release.Source.PushedDir = source.PushedDir
		refusals := v.Unresolved.Refusals(m.Name, regexp.MustCompile("^(github_url|"+v.Settings.URLVariable(release.Name)+")$"))
		if m.Findings = append(m.Findings, refusals...); len(refusals) > 0 {
			continue
		}
		if _, err := release.Stage(ctx, scratch.ReleaseDir()); err != nil {
			m.Findings = append(m.Findings, plan.Finding{Check: plan.ProgramsCheck, Node: m.Name, Blocking: true, Message: err.Error()})
		}
	}
	return source.List(ctx, files), nil
}

// takePushed copies files that belong to the login user, each before the checksum that vouches for it.
func takePushed(from, to string) error {
	sums, _ := filepath.Glob(filepath.Join(cmp.Or(from, os.DevNull), "*.sha256"))
	for _, sum := range sums {
		file, name := sum[:len(sum)-len(".sha256")], filepath.Base(sum)
		if err := errors.Join(os.MkdirAll(to, 0o700), hostfs.Copy(file, filepath.Join(to, filepath.Base(file)))); err != nil {
			return err
		}
		if err := hostfs.Copy(sum, filepath.Join(to, name)); err != nil {
			return err
		}
	}
	return nil
}

// addSoftware follows the comparison, which has found the target.
func (m *Member) addSoftware(ctx context.Context, software component.Software, target version.Version) {
	if target.Minor() > m.Binary("kubelet").Version.Minor() {
		software.Runtime.CheckVersion(ctx, target)
	}
	m.System, m.Kubelet.Images, m.Findings = software.System, append(m.Kubelet.Images, software.Images...), append(m.Findings, software.Runtime.Findings...)
}
