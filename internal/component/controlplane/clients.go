package controlplane

import (
	"context"
	"strings"

	"github.com/kuberefit/kuberefit/internal/cluster/etcd"
	"github.com/kuberefit/kuberefit/internal/host/portgate"
	"github.com/kuberefit/kuberefit/internal/host/staticpod"
)

// shutPort only warns when it cannot, since a restart is safe without.
func (m *Machine) shutPort(endpoint string) (open func()) {
	open, err := portgate.Shut(endpoint)
	if err != nil {
		m.Warn("refit_refuse_until_ready has no effect on %s, whose starting API server may answer 403: %v", m.Host.Name, err)
		return func() {}
	}
	return open
}

// ownEtcd returns a nil client when the node has no member, or no way to it.
func (m *Machine) ownEtcd() (client *etcd.Client, endpoint string) {
	if m.Present[staticpod.Etcd] == nil || m.Present[staticpod.APIServer] == nil {
		return nil, ""
	}
	endpoint, _, _ = strings.Cut(m.Present[staticpod.Etcd].Flag("advertise-client-urls"), ",")
	client, _ = etcd.Connect(m.Present[staticpod.APIServer]) // Preflight reports that.
	return client, endpoint
}

func (m *Machine) leadsEtcd(ctx context.Context) bool {
	client, endpoint := m.ownEtcd()
	return client != nil && client.Leads(ctx, endpoint)
}

func (m *Machine) yieldEtcd(ctx context.Context) {
	if client, endpoint := m.ownEtcd(); client != nil {
		_ = client.Yield(ctx, endpoint) // A leader that is stopped hands over by itself.
	}
}
