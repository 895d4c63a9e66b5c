package etcd

import (
	"context"
	"encoding/json"
)

type keyRange struct {
	Header struct {
		Revision int64 `json:"revision,string"`
	}
	More bool
	KVs  []struct {
		Key      []byte
		Modified int64 `json:"mod_revision,string"`
	}
}

func (c *Client) keys(ctx context.Context, endpoint string, from []byte, limit int) (page keyRange, err error) {
	body, _ := json.Marshal(map[string]any{"key": from, "range_end": []byte{0}, "keys_only": true, "limit": limit}) // Bytes and numbers always encode.
	err = c.call(ctx, endpoint, "kv/range", string(body), &page)
	return page, err
}

// Revision returns the store's present one.
func (c *Client) Revision(ctx context.Context, endpoint string) (int64, error) {
	page, err := c.keys(ctx, endpoint, []byte{0xff}, 1)
	return page.Header.Revision, err
}

// WrittenSince calls each for every key that has been written after a revision. It pages, since etcd would load the whole store to apply that filter itself.
func (c *Client) WrittenSince(ctx context.Context, revision int64, each func(key string)) error {
	const pageSize = 2000
	for from := []byte{0}; ; {
		page, err := c.keys(ctx, c.endpoints[0], from, pageSize)
		for _, kv := range page.KVs {
			if from = append(kv.Key, 0); kv.Modified > revision {
				each(string(kv.Key))
			}
		}
		if err != nil || !page.More {
			return err
		}
	}
}
