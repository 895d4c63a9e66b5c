package etcd

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/kuberefit/kuberefit/internal/host/hostfs"
)

// Snapshot saves a member's database as `etcdctl snapshot save` would, and reads the file back to verify it.
func (c *Client) Snapshot(ctx context.Context, member Member, path string) error {
	stream, err := c.open(ctx, member.URLs[0], "maintenance/snapshot", "{}")
	if err != nil {
		return fmt.Errorf("ask etcd member %s for a snapshot: %w", member.Name, err)
	}
	defer stream.Close()
	if err := hostfs.WriteFrom(path, &chunks{decoder: json.NewDecoder(stream)}, 0o600); err != nil {
		return err
	}
	return Verify(path)
}

// chunks reads the bytes out of the gateway's stream of messages.
type chunks struct {
	decoder *json.Decoder
	pending []byte
}

func (c *chunks) Read(into []byte) (int, error) {
	for len(c.pending) == 0 {
		var message struct {
			Result struct{ Blob []byte }
			Error  *struct{ Message string }
		}
		if err := c.decoder.Decode(&message); err != nil {
			return 0, err
		}
		if c.pending = message.Result.Blob; message.Error != nil {
			return 0, errors.New(message.Error.Message)
		}
	}
	n := copy(into, c.pending)
	c.pending = c.pending[n:]
	return n, nil
}

// Verify checks a snapshot against the digest that etcd puts at its end.
func Verify(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	hash := sha256.New()
	if _, err := io.CopyN(hash, file, info.Size()-sha256.Size); err != nil {
		return err
	}
	if stated, err := io.ReadAll(file); err != nil || info.Size() <= sha256.Size || !bytes.Equal(stated, hash.Sum(nil)) {
		return errors.Join(err, fmt.Errorf("the snapshot %s is incomplete or damaged: its digest does not match", path))
	}
	return nil
}
