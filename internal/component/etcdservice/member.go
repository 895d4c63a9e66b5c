// Package etcdservice upgrades and reconfigures the members of etcd that run as services of the host, as Kubespray installs them.
package etcdservice

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/kuberefit/kuberefit/internal/await"
	"github.com/kuberefit/kuberefit/internal/cluster/etcd"
	"github.com/kuberefit/kuberefit/internal/host/envfile"
	"github.com/kuberefit/kuberefit/internal/host/node"
)

// The services of the two clusters.
const (
	Main   = "etcd"
	Events = "etcd-events"
)

// Member is one service.
type Member struct {
	node.Service
	// Env is what its files assign.
	Env   map[string]string
	files envfile.Unit
}

// Find returns the host's members. One that runs in a container, or takes its settings from anywhere but an environment file, is not among them.
func Find(ctx context.Context) (members []Member, err error) {
	for _, name := range []string{Main, Events} {
		service, err := node.FindService(ctx, name)
		if errors.Is(err, node.ErrNoService) {
			continue
		}
		m := Member{Service: service}
		for _, path := range service.EnvironmentFiles {
			text, errRead := os.ReadFile(path)
			if m.files.Files = append(m.files.Files, envfile.File{Path: path, Text: string(text)}); !errors.Is(errRead, fs.ErrNotExist) {
				err = errors.Join(err, errRead)
			}
		}
		if err != nil {
			return nil, err
		}
		// A unit that was left behind by a move to kubeadm's etcd is disabled.
		_, disabled := node.Systemctl(ctx, "is-enabled", "--quiet", name)
		if m.Env = m.files.Variables(); m.Endpoint() != "" && isBinary(service.Path) && (service.Running() || disabled == nil) {
			members = append(members, m)
		}
	}
	return members, nil
}

func isBinary(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	magic := make([]byte, 4)
	_, err = file.Read(magic)
	return err == nil && bytes.Equal(magic, []byte("\x7fELF"))
}

// Endpoint is where clients reach it.
func (m Member) Endpoint() string {
	endpoint, _, _ := strings.Cut(m.Env["ETCD_ADVERTISE_CLIENT_URLS"], ",")
	return endpoint
}

// address is its host's, as it stands in a URL.
func (m Member) address() string {
	parsed, err := url.Parse(m.Endpoint())
	if err != nil {
		return ""
	}
	return strings.TrimSuffix(net.JoinHostPort(parsed.Hostname(), ""), ":")
}

// Client uses the member's own certificate, which is also its key to its peers.
func (m Member) Client() (*etcd.Client, error) {
	return etcd.New(m.Endpoint(), m.Env["ETCD_TRUSTED_CA_FILE"], m.Env["ETCD_CERT_FILE"], m.Env["ETCD_KEY_FILE"])
}

// AwaitHealthy waits until it serves requests that need the quorum, twice in a row.
func (m Member) AwaitHealthy(ctx context.Context, limit time.Duration) error {
	client, err := m.Client()
	if err != nil {
		return err
	}
	passes := 0
	return await.Every(ctx, 250*time.Millisecond, limit, m.Name+" to serve at "+m.Endpoint(), func(ctx context.Context) error {
		if err := client.Healthy(ctx, m.Endpoint()); err != nil {
			passes = 0
			return fmt.Errorf("%w; see `journalctl -u %s`", err, m.Name)
		}
		if passes++; passes < 2 {
			return errors.New("it has only just become healthy")
		}
		return nil
	})
}

// StepAside waits until the other members can do without this one, and hands over the leadership. It returns the others.
// They must all be healthy, or with lenient enough of them for the quorum.
func (m Member) StepAside(ctx context.Context, limit time.Duration, lenient bool) (others []etcd.Member, err error) {
	client, err := m.Client()
	if err != nil || !m.Running() || client.Healthy(ctx, m.Endpoint()) != nil && !m.answers(ctx, client) {
		return nil, err // It is no part of the quorum now.
	}
	err = await.Until(ctx, limit, "the other members of "+m.Name+" to be healthy", func(ctx context.Context) error {
		all, err := client.Members(ctx)
		others = slices.DeleteFunc(all, func(other etcd.Member) bool { return other.IsLearner || slices.Contains(other.URLs, m.Endpoint()) })
		down := slices.DeleteFunc(slices.Clone(others), func(other etcd.Member) bool { return other.Problem == nil })
		if len(down) == 0 || lenient && len(others)-len(down) > (len(others)+1)/2 {
			return err
		}
		return fmt.Errorf("%s: %w", down[0].Name, down[0].Problem)
	})
	if err == nil {
		_ = client.Yield(ctx, m.Endpoint()) // A leader that is stopped hands over by itself.
	}
	return others, err
}

func (m Member) answers(ctx context.Context, client *etcd.Client) bool {
	_, err := client.ClusterVersion(ctx, m.Endpoint())
	return err == nil
}
