package kube

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const pageSize = "500"

// Selector narrows a list. The zero value selects everything.
type Selector struct {
	Labels string
	Fields string
}

// List reads a whole collection.
func List[T any](ctx context.Context, c *Client, path string, selector Selector) ([]T, error) {
	var items []T
	if err := Each(ctx, c, path, selector, func(item T) { items = append(items, item) }); err != nil {
		return nil, err
	}
	return items, nil
}

// Each visits a collection page by page, and keeps none of it.
func Each[T any](ctx context.Context, c *Client, path string, selector Selector, visit func(T)) error {
	for next := ""; ; {
		var page struct {
			Metadata metav1.ListMeta `json:"metadata"`
			Items    []T             `json:"items"`
		}
		request := c.rest.Get().AbsPath(path).Param("limit", pageSize)
		for name, value := range map[string]string{"labelSelector": selector.Labels, "fieldSelector": selector.Fields, "continue": next} {
			if value != "" {
				request = request.Param(name, value)
			}
		}
		if err := do(ctx, request, nil, &page); err != nil {
			return err
		}
		for _, item := range page.Items {
			visit(item)
		}
		if next = page.Metadata.Continue; next == "" {
			return nil
		}
	}
}
