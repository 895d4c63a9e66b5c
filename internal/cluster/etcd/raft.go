package etcd

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"
)

// LacksRaftSnapshot reports whether a member of a minor version must take one before it gets the next, since it replays its log from the newest.
// 3.7 panics at the entries that 3.5 wrote. 3.6 takes the entry that set the version 3.5 for a downgrade, and then
// writes a snapshot that may lack a voter, so that after one more restart it serves no read while that voter leads.
func LacksRaftSnapshot(dataDir string, minor int) bool {
	return (minor == 5 || minor == 6) && !HasRaftSnapshot(dataDir, minor)
}

// HasRaftSnapshot reports whether the newest raft snapshot in a data directory was taken while the cluster was at a minor version.
func HasRaftSnapshot(dataDir string, minor int) bool {
	paths, _ := filepath.Glob(filepath.Join(dataDir, "member", "snap", "*.snap")) // Their names sort by age.
	if len(paths) == 0 {
		return false
	}
	content, _ := os.ReadFile(paths[len(paths)-1])
	return bytes.Contains(content, fmt.Appendf(nil, `"Value":"3.%d.0"`, minor))
}

// Advance appends empty entries to the log until done is true. A member takes a raft snapshot after so many, and has no call for one.
func (c *Client) Advance(ctx context.Context, endpoint string, limit time.Duration, done func() bool) error {
	const writers, batch = 16, 32
	ctx, cancel := context.WithTimeoutCause(ctx, limit, errors.New("the etcd member has taken no raft snapshot in "+limit.String()+"; lower etcd_snapshot_count for one run"))
	defer cancel()
	lasting := &Client{c.endpoints, c.transport.Clone()}
	lasting.transport.DisableKeepAlives, lasting.transport.MaxIdleConnsPerHost = false, writers
	defer lasting.transport.CloseIdleConnections()
	for !done() {
		var group errgroup.Group
		for range writers {
			group.Go(func() error {
				for range batch {
					// Asking for the alarms goes through the log, and changes no key.
					answer, err := lasting.open(ctx, endpoint, "maintenance/alarm", `{"action":"GET"}`)
					if err != nil {
						return err
					}
					_, _ = io.Copy(io.Discard, answer)
					_ = answer.Close()
				}
				return nil
			})
		}
		if err := group.Wait(); err != nil {
			return errors.Join(context.Cause(ctx), err)
		}
	}
	return nil
}
