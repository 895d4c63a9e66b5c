package staticpod

import (
	"context"
	"time"
)

// handshakeGrace lets connections that have just been made send their requests. A stopping server would close them unanswered.
const handshakeGrace = 250 * time.Millisecond

// turnClientsAway has the API server's port refuse connections, if that was asked for.
func (p *Pods) turnClientsAway(apiServer *Manifest) (shut bool) {
	if p.ShutPort == nil || p.openPort != nil {
		return false
	}
	p.openPort = p.ShutPort(apiServer.Endpoint())
	return true
}

func (p *Pods) letClientsIn() {
	if p.openPort != nil {
		p.openPort()
		p.openPort = nil
	}
}

// prepareStop spares a component's clients what it can.
func (p *Pods) prepareStop(ctx context.Context, m *Manifest) {
	switch {
	case m.pod.Name == Etcd && p.YieldEtcd != nil:
		p.YieldEtcd(ctx)
	// A server with a delay is meant to keep serving until its load balancer has noticed.
	case m.pod.Name == APIServer && shutdownDelay(m) == 0 && p.turnClientsAway(m):
		time.Sleep(handshakeGrace)
	}
}

func shutdownDelay(apiServer *Manifest) time.Duration {
	delay, _ := time.ParseDuration(apiServer.Flag("shutdown-delay-duration")) // The server has accepted it.
	return delay
}
