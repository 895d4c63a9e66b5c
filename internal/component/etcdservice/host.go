package etcdservice

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kuberefit/kuberefit/internal/cluster/etcd"
	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/host/binaries"
	"github.com/kuberefit/kuberefit/internal/host/certs"
	"github.com/kuberefit/kuberefit/internal/host/hostfs"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/pkg/plan"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// Host is a host's members, and how far they are from the variables.
type Host struct {
	plan.EtcdHost
	// Releases are those that the members pass through, and Findings what the operator should know.
	Releases []binaries.Release
	Findings []plan.Finding

	parameters inventory.Parameters
	state      node.State
	services   []Member
	installed  binaries.Binary
	record     record
	edits      map[string]edit
	// due has the certificates to renew, each with its authority.
	due map[string]string
	// via is the comparison with the minor version on the way, or nil.
	via *Host
}

// Next returns the comparison with the version that the members get next.
func (h *Host) Next() *Host { return cmp.Or(h.via, h) }

// Observe changes nothing. It returns nil for a host without a member.
func Observe(ctx context.Context, name string, state node.State, parameters inventory.Parameters) (*Host, error) {
	h, err := observe(ctx, name, state, parameters, version.Version{})
	if h == nil {
		return nil, err
	}
	between := plan.EtcdPrerequisite(h.Target)
	if between.IsZero() || !slices.ContainsFunc(h.Members, func(m plan.EtcdMember) bool { return m.Version.Minor() == between.Minor()-1 }) {
		return h, nil
	}
	if h.via, err = observe(ctx, name, state, parameters, between); h.via == nil {
		return nil, err
	}
	h.Via, h.Releases = &h.via.EtcdHost, append(h.via.Releases, h.Releases...)
	return h, nil
}

// observe compares with the wanted version, unless it is given another.
func observe(ctx context.Context, name string, state node.State, parameters inventory.Parameters, instead version.Version) (h *Host, err error) {
	h = &Host{EtcdHost: plan.EtcdHost{Name: name}, parameters: parameters, state: state, edits: map[string]edit{}, due: map[string]string{}, record: record{recordFormat, map[string]map[string]earlier{}}}
	if h.services, err = Find(ctx); len(h.services) == 0 {
		return nil, err
	}
	wanted, _, errWanted := parameters.Software.Wanted("etcd")
	h.installed, err = binaries.Inspect(ctx, "etcd", h.services[0].Path)
	if err := errors.Join(errWanted, err, state.ReadRecord(recordName, recordFormat, &h.record)); err != nil {
		return nil, err
	}
	h.Target = cmp.Or(instead, wanted, h.installed.Version)
	for _, m := range h.services {
		running, err := binaries.VersionOf(ctx, "etcd", m.Executable())
		if err != nil {
			return nil, err
		}
		if h.Members = append(h.Members, plan.EtcdMember{Service: m.Name, Name: m.Env["ETCD_NAME"], Version: running}); h.Target.Less(running) {
			h.warn(plan.EtcdCheck, "etcd stays at %s, since %s would be a downgrade", running, h.Target)
			h.Target = running
		}
	}
	for i, m := range h.services {
		if err := h.observeMember(ctx, m, &h.Members[i]); err != nil {
			return nil, fmt.Errorf("%s: %w", m.Name, err)
		}
	}
	h.need(h.Target)
	return h, nil
}

func (h *Host) warn(check plan.Check, format string, args ...any) {
	h.Findings = append(h.Findings, plan.Finding{Check: check, Node: h.Name, Message: fmt.Sprintf(format, args...)})
}

func (h *Host) need(v version.Version) {
	if v.IsZero() || v == h.installed.Version || slices.ContainsFunc(h.Releases, func(r binaries.Release) bool { return r.Source.Version == v }) {
		return
	}
	h.Releases = append(h.Releases, h.parameters.Release(h.installed, v))
}

func (h *Host) observeMember(ctx context.Context, m Member, observed *plan.EtcdMember) error {
	client, err := m.Client()
	if err != nil {
		return err
	}
	if h.edits[m.Name], err = m.overlay(h.parameters.Software.EtcdSettings(m.Name == Events, m.address()), h.record.Replaced[m.Name], h.Target); err != nil {
		return err
	}
	observed.Settings, observed.Stale = h.edits[m.Name].changes, m.stale()
	if observed.Unhealthy, observed.Leads = client.Healthy(ctx, m.Endpoint()) != nil, client.Leads(ctx, m.Endpoint()); h.state.Rollback(m.Name).Pending() {
		observed.Stale = cmp.Or(observed.Stale, "an earlier run did not see it come up")
	}
	if !slices.Contains(h.parameters.Waive, plan.EtcdCheck) {
		h.need(plan.EtcdPatch(observed.Version, h.Target))
		observed.OldRaftLog = h.Target.Minor() > observed.Version.Minor() && etcd.LacksRaftSnapshot(m.dataDir(), observed.Version.Minor())
	}
	h.observeCertificates(m)
	return nil
}

func (m Member) dataDir() string { return m.Env["ETCD_DATA_DIR"] }

func keyOf(certificate string) string { return strings.TrimSuffix(certificate, ".pem") + "-key.pem" }

// observeCertificates also covers those that Kubespray keeps beside the member's, for etcdctl and the host's API server.
func (h *Host) observeCertificates(m Member) {
	own, authority := m.Env["ETCD_CERT_FILE"], m.Env["ETCD_TRUSTED_CA_FILE"]
	beside := func(role string) string {
		return filepath.Join(filepath.Dir(own), strings.Replace(filepath.Base(own), "member-", role, 1))
	}
	for _, each := range [][2]string{{own, authority}, {m.Env["ETCD_PEER_CERT_FILE"], m.Env["ETCD_PEER_TRUSTED_CA_FILE"]}, {beside("admin-"), authority}, {beside("node-"), authority}} {
		end, due := certs.DueFile(each[0], time.Now())
		if _, seen := h.due[each[0]]; !due || seen {
			continue
		}
		name, renews := fmt.Sprintf("%s (until %s)", filepath.Base(each[0]), end.Format(time.DateOnly)), h.parameters.RenewCertificates
		if _, authorityDue := certs.DueFile(each[1], time.Now()); authorityDue || !hostfs.IsRegular(keyOf(each[1])) || renews != nil && !*renews {
			h.due[each[0]] = ""
			h.warn(plan.CertificateCheck, "etcd's %s is due for renewal and is not renewed; that needs kubeadm_upgrade_auto_cert_renewal on, a CA that is not about to expire, and its key %s on this host", name, keyOf(each[1]))
			continue
		}
		h.due[each[0]], h.ExpiringCertificates = each[1], append(h.ExpiringCertificates, name)
	}
}
