package kube

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
)

// streamTimeout is the API server's own limit for a list.
const streamTimeout = time.Minute

// fields holds protobuf field numbers to leave out. One with fields of its own loses only those.
type fields map[protowire.Number]fields

var (
	// The images in a Node's status.
	nodeBulk = fields{3: {8: nil}}
	// A pod's managed fields; its containers' commands, environment, mounts and probes; its containers' statuses.
	podBulk = fields{1: {17: nil}, 2: {2: {3: nil, 4: nil, 7: nil, 9: nil, 10: nil, 11: nil}}, 3: {8: nil, 10: nil}}
)

// EachNode visits every Node, without its list of images.
func (c *Client) EachNode(ctx context.Context, visit func(*corev1.Node)) error {
	return stream(ctx, c, "/api/v1/nodes", "", nodeBulk, visit)
}

// EachPod visits the pods of all namespaces, with only what their scheduling and eviction depend on. They come from the server's cache.
func (c *Client) EachPod(ctx context.Context, visit func(*corev1.Pod)) error {
	return stream(ctx, c, "/api/v1/pods", "0", podBulk, visit)
}

// stream decodes a list in protobuf as it arrives. For the largest collections, pages and JSON cost both sides several times as much.
func stream[T any, P interface {
	*T
	Unmarshal([]byte) error
}](ctx context.Context, c *Client, path, revision string, bulk fields, visit func(P)) error {
	config := rest.CopyConfig(c.config)
	config.Timeout, config.DisableCompression = streamTimeout, true
	patient, err := rest.UnversionedRESTClientFor(config)
	if err != nil {
		return err
	}
	body, err := patient.Get().AbsPath(path).Param("resourceVersion", revision).SetHeader("Accept", runtime.ContentTypeProtobuf).Stream(ctx)
	if err != nil {
		return c.withoutBody(err)
	}
	defer body.Close()
	var slim []byte
	err = eachItem(bufio.NewReaderSize(body, 1<<16), func(encoded []byte) error {
		item := P(new(T))
		slim = bulk.strip(slim[:0], encoded)
		if err := item.Unmarshal(slim); err != nil {
			return err
		}
		visit(item)
		return nil
	})
	if err != nil {
		return fmt.Errorf("read %s from %s: %w", path, c.shown(), err)
	}
	return nil
}

// eachItem reads Kubernetes' envelope, whose second field is the list, whose second field repeats for each item. All their fields have a length.
func eachItem(r *bufio.Reader, visit func([]byte) error) error {
	const second, largest = 2<<3 | uint64(protowire.BytesType), 64 << 20
	buffer := make([]byte, 4)
	if _, err := io.ReadFull(r, buffer); err != nil || string(buffer) != "k8s\x00" {
		return errors.Join(err, errors.New("the answer is not in protobuf"))
	}
	for inList, left := false, uint64(0); !inList || left > 0; {
		tag, errTag := binary.ReadUvarint(r)
		size, errSize := binary.ReadUvarint(r)
		if err := errors.Join(errTag, errSize); err != nil {
			return errors.Join(io.ErrUnexpectedEOF, err)
		}
		if !inList && tag == second {
			inList, left = true, size
			continue
		}
		if size > largest {
			return fmt.Errorf("an item has %d bytes", size)
		}
		buffer = slices.Grow(buffer[:0], int(size))[:size]
		_, err := io.ReadFull(r, buffer)
		if err == nil && tag == second {
			err = visit(buffer)
		}
		if err != nil {
			return err
		}
		left -= uint64(protowire.SizeVarint(tag)+protowire.SizeVarint(size)) + size
	}
	return nil
}

// strip appends a message without these fields. What it cannot read it leaves to the decoder to report.
func (f fields) strip(to, message []byte) []byte {
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			break
		}
		switch inner, listed := f[number]; {
		case !listed:
			to = append(to, message[:size]...)
		case inner != nil:
			value, _ := protowire.ConsumeBytes(message[protowire.SizeTag(number):])
			to = protowire.AppendBytes(protowire.AppendTag(to, number, kind), inner.strip(make([]byte, 0, len(value)), value))
		}
		message = message[size:]
	}
	return append(to, message...)
}
