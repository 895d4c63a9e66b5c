package etcd

import (
	"context"
	"fmt"
	"io"
	"net/http"

	"github.com/kuberefit/kuberefit/internal/cluster"
)

// leads returns the endpoint's member id, and whether that member leads.
func (c *Client) leads(ctx context.Context, endpoint string) (id string, leads bool, err error) {
	var status struct {
		Header struct {
			MemberID string `json:"member_id"`
		}
		Leader string
	}
	err = c.call(ctx, endpoint, "maintenance/status", "{}", &status)
	return status.Header.MemberID, err == nil && status.Leader == status.Header.MemberID, err
}

// Leads reports whether the member at an endpoint is the leader. One that does not answer is not.
func (c *Client) Leads(ctx context.Context, endpoint string) bool {
	_, leads, _ := c.leads(ctx, endpoint)
	return leads
}

// Yield has the member at an endpoint, if it leads, hand over to the one that started last, whose turn in a rollout is
// past. Left to itself etcd chooses the one that started first, whose turn is next.
func (c *Client) Yield(ctx context.Context, endpoint string) error {
	own, leads, err := c.leads(ctx, endpoint)
	if !leads {
		return err
	}
	members, err := c.Members(ctx, endpoint)
	var successor string
	var latest float64
	for _, member := range members {
		if member.ID == own || member.IsLearner || member.Problem != nil {
			continue
		}
		if started := c.startTime(ctx, member.URLs[0]); started > latest {
			successor, latest = member.ID, started
		}
	}
	if successor == "" {
		return err
	}
	return c.call(ctx, endpoint, "maintenance/transfer-leadership", fmt.Sprintf(`{"targetID":%q}`, successor), &struct{}{})
}

// startTime is zero when the member does not tell.
func (c *Client) startTime(ctx context.Context, endpoint string) (seconds float64) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	metrics, err := c.send(ctx, http.MethodGet, endpoint, "/metrics", "")
	if err != nil {
		return 0
	}
	defer metrics.Close()
	text, _ := io.ReadAll(metrics)
	return cluster.StartTime(text)
}
