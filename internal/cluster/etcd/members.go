package etcd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/kuberefit/kuberefit/pkg/version"
)

// Member is one member as it answers for itself.
type Member struct {
	ID        string   `json:"ID"`
	Name      string   `json:"name"`
	URLs      []string `json:"clientURLs"`
	PeerURLs  []string `json:"peerURLs"`
	IsLearner bool     `json:"isLearner"`

	Version version.Version `json:"-"`
	// Size is that of its database in bytes.
	Size int64 `json:"-"`
	// Problem is nil when the member serves a read that needs the quorum.
	Problem error `json:"-"`
	// Alarms are NOSPACE or CORRUPT.
	Alarms []string `json:"-"`
}

// On reports whether the member runs on a node, given its name and address.
func (m Member) On(name, address string) bool {
	return m.Name == name || slices.ContainsFunc(m.URLs, func(text string) bool {
		parsed, err := url.Parse(text)
		return err == nil && parsed.Hostname() == address
	})
}

// Members lists the members and asks each one directly. others are further endpoints that may know the list.
func (c *Client) Members(ctx context.Context, others ...string) ([]Member, error) {
	var list struct{ Members []Member }
	var problems []error
	for _, endpoint := range slices.Concat(c.endpoints, others) {
		err := c.call(ctx, endpoint, "cluster/member/list", "{}", &list)
		if err == nil {
			break
		}
		problems = append(problems, fmt.Errorf("%s: %w", endpoint, err))
	}
	if len(list.Members) == 0 {
		return nil, fmt.Errorf("etcd does not list its members: %w", errors.Join(problems...))
	}
	var probes sync.WaitGroup
	for i := range list.Members {
		probes.Go(func() { list.Members[i].Problem = c.probe(ctx, &list.Members[i]) })
	}
	probes.Wait()
	slices.SortFunc(list.Members, func(a, b Member) int { return strings.Compare(a.Name, b.Name) })
	return list.Members, nil
}

func (c *Client) probe(ctx context.Context, m *Member) error {
	if len(m.URLs) == 0 {
		m.Name = "with id " + m.ID
		return errors.New("it was added and has never started")
	}
	var status struct {
		Version version.Version
		DBSize  int64 `json:"dbSize,string"`
	}
	if err := c.call(ctx, m.URLs[0], "maintenance/status", "{}", &status); err != nil || m.IsLearner {
		return err
	}
	m.Version, m.Size = status.Version, status.DBSize
	var raised struct {
		Alarms []struct{ MemberID, Alarm string }
	}
	// Asking for the alarms goes through the quorum, so it doubles as the health check.
	if err := c.call(ctx, m.URLs[0], "maintenance/alarm", `{"action":"GET"}`, &raised); err != nil {
		return err
	}
	for _, alarm := range raised.Alarms {
		if alarm.MemberID == m.ID {
			m.Alarms = append(m.Alarms, alarm.Alarm)
		}
	}
	return nil
}

// Healthy returns nil if the member at an endpoint serves a request that needs the quorum.
func (c *Client) Healthy(ctx context.Context, endpoint string) error {
	return c.probe(ctx, &Member{URLs: []string{endpoint}})
}

// ClusterVersion returns the version that the members have agreed on, as the first to answer has it.
func (c *Client) ClusterVersion(ctx context.Context, endpoints ...string) (agreed version.Version, err error) {
	for _, endpoint := range endpoints {
		bounded, cancel := context.WithTimeout(ctx, callTimeout)
		var answer io.ReadCloser
		var versions struct{ Etcdcluster version.Version }
		if answer, err = c.send(bounded, http.MethodGet, endpoint, "/version", ""); err == nil {
			err = errors.Join(json.NewDecoder(answer).Decode(&versions), answer.Close())
		}
		if cancel(); err == nil {
			return versions.Etcdcluster, nil
		}
	}
	return agreed, err
}
