package kube

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/rest"
)

// For each page etcd counts all the keys that are left, so small pages make a long list quadratic.
const (
	pageSize    = "500"
	podPageSize = "2000"
)

// Selector narrows a list. The zero value selects everything.
type Selector struct {
	Labels string
	Fields string
}

func (c *Client) selecting(path string, selector Selector) *rest.Request {
	request := c.rest.Get().AbsPath(path)
	for name, value := range map[string]string{"labelSelector": selector.Labels, "fieldSelector": selector.Fields} {
		if value != "" {
			request = request.Param(name, value)
		}
	}
	return request
}

// List reads a whole collection.
func List[T any](ctx context.Context, c *Client, path string, selector Selector) ([]T, error) {
	items, _, err := Snapshot[T](ctx, c, path, selector)
	return items, err
}

// Snapshot also returns the collection's revision, for [Client.AwaitChange].
func Snapshot[T any](ctx context.Context, c *Client, path string, selector Selector) (items []T, revision string, err error) {
	if revision, err = each(ctx, c, path, selector, func(item T) { items = append(items, item) }); err != nil {
		return nil, "", err
	}
	return items, revision, nil
}

// Each visits a collection page by page, and keeps none of it.
func Each[T any](ctx context.Context, c *Client, path string, selector Selector, visit func(T)) error {
	_, err := each(ctx, c, path, selector, visit)
	return err
}

func each[T any](ctx context.Context, c *Client, path string, selector Selector, visit func(T)) (revision string, err error) {
	return c.pages(path, pageSize, selector, func(request *rest.Request) (metav1.ListMeta, error) {
		var page struct {
			Metadata metav1.ListMeta `json:"metadata"`
			Items    []T             `json:"items"`
		}
		if err := c.do(ctx, request, nil, &page); err != nil {
			return page.Metadata, err
		}
		for _, item := range page.Items {
			visit(item)
		}
		return page.Metadata, nil
	})
}

// EachPod is [Each] for the pods of all namespaces. They are so many that it asks for protobuf, which costs the server far less.
func (c *Client) EachPod(ctx context.Context, selector Selector, visit func(*corev1.Pod)) error {
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(corev1.SchemeGroupVersion, &corev1.PodList{})
	decoder := protobuf.NewSerializer(scheme, scheme)
	_, err := c.pages("/api/v1/pods", podPageSize, selector, func(request *rest.Request) (metav1.ListMeta, error) {
		var page corev1.PodList
		encoded, err := c.read(ctx, request.SetHeader("Accept", runtime.ContentTypeProtobuf))
		if err == nil {
			err = runtime.DecodeInto(decoder, encoded, &page)
		}
		if err != nil {
			return page.ListMeta, err
		}
		for i := range page.Items {
			visit(&page.Items[i])
		}
		return page.ListMeta, nil
	})
	return err
}

func (c *Client) pages(path, size string, selector Selector, fetch func(*rest.Request) (metav1.ListMeta, error)) (revision string, err error) {
	for next := ""; ; {
		request := c.selecting(path, selector).Param("limit", size)
		if next != "" {
			request = request.Param("continue", next)
		}
		page, err := fetch(request)
		if next = page.Continue; err != nil || next == "" {
			return page.ResourceVersion, err
		}
	}
}

// AwaitChange returns when a collection has changed since a revision, or after the limit. It also returns
// when it cannot watch, which leaves the caller polling.
func (c *Client) AwaitChange(ctx context.Context, path string, selector Selector, revision string, limit time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	events, err := c.selecting(path, selector).Param("watch", "true").Param("resourceVersion", revision).Stream(ctx)
	if err == nil {
		_, _ = events.Read(make([]byte, 1))
		_ = events.Close()
	}
}
