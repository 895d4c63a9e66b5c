// Package rewrite has the API servers store every object of some resources anew, and so with the key that they now write with.
package rewrite

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/cluster/kube"
	"github.com/kuberefit/kuberefit/internal/desired/encryption"
)

const (
	configMap, key = "kuberefit", "rewrite.json"
	format         = 1
	writers        = 8
)

// record is there because no API tells which key an object is stored with. It is a stored format.
type record struct {
	Format    int      `json:"version"`
	Resources []string `json:"resources"`
}

// Owed returns the resources that have yet to be rewritten, with those given.
func Owed(ctx context.Context, client *kube.Client, more ...string) ([]string, error) {
	text, err := cluster.ReadKey(ctx, client, configMap, key)
	var owed record
	if text != "" && (json.Unmarshal([]byte(text), &owed) != nil || owed.Format != format) {
		err = fmt.Errorf("the key %s of the ConfigMap kube-system/%s is damaged or from a newer kuberefit; use that release, or correct the key", key, configMap)
	}
	return slices.Compact(slices.Sorted(slices.Values(append(owed.Resources, more...)))), err
}

// Owe adds to them. It must come before any API server writes with the new key.
func Owe(ctx context.Context, client *kube.Client, resources []string) error {
	all, err := Owed(ctx, client, resources...)
	if err != nil || len(resources) == 0 {
		return err
	}
	text, _ := json.Marshal(record{format, all}) // Strings always encode.
	return cluster.WriteKey(ctx, client, configMap, key, string(text))
}

// Run rewrites what is owed, and then forgets it.
func Run(ctx context.Context, client *kube.Client) error {
	owed, err := Owed(ctx, client)
	if err != nil {
		return err
	}
	collections, err := discover(ctx, client, owed)
	for _, each := range collections {
		err = errors.Join(err, each.rewrite(ctx, client))
	}
	if err != nil {
		return fmt.Errorf("%w\nAll data can be read. Remove the cause and run again to encrypt the rest", err)
	}
	return cluster.Merge(ctx, client, "/api/v1/namespaces/kube-system/configmaps/"+configMap, map[string]any{"data": map[string]any{key: nil}})
}

type collection struct{ api, name string }

// discover leaves out what aggregated servers provide, which those store themselves.
func discover(ctx context.Context, client *kube.Client, names []string) (found []collection, err error) {
	var groups metav1.APIGroupList
	if _, err := cluster.Find(ctx, client, "/apis", &groups); err != nil {
		return nil, err
	}
	for _, group := range append(groups.Groups, metav1.APIGroup{PreferredVersion: metav1.GroupVersionForDiscovery{Version: "v1"}}) {
		if !slices.ContainsFunc(names, func(name string) bool { _, own, _ := strings.Cut(name, "."); return own == group.Name || own == "*" }) {
			continue
		}
		var service struct{ Spec struct{ Service *struct{} } }
		var list metav1.APIResourceList
		api := path.Join(map[bool]string{true: "/api", false: "/apis"}[group.Name == ""], group.Name, group.PreferredVersion.Version)
		_, err := cluster.Find(ctx, client, "/apis/apiregistration.k8s.io/v1/apiservices/"+group.PreferredVersion.Version+"."+group.Name, &service)
		if err == nil && service.Spec.Service == nil {
			_, err = cluster.Find(ctx, client, api, &list)
		}
		if err != nil {
			return nil, err
		}
		for _, resource := range list.APIResources {
			full := strings.TrimSuffix(resource.Name+"."+group.Name, ".")
			if slices.Contains(resource.Verbs, "list") && slices.Contains(resource.Verbs, "patch") && slices.ContainsFunc(names, func(name string) bool { return encryption.Covers(name, full) }) {
				found = append(found, collection{api, resource.Name})
			}
		}
	}
	return found, nil
}

// rewrite sends each object an empty patch, which a server stores only if the key is an earlier one.
func (c collection) rewrite(ctx context.Context, client *kube.Client) error {
	// The names come first, since a list that is read slowly expires.
	var objects []struct {
		Metadata struct{ Namespace, Name string }
	}
	err := kube.Retry(ctx, func(ctx context.Context) (err error) {
		objects, err = kube.List[struct {
			Metadata struct{ Namespace, Name string }
		}](ctx, client, c.api+"/"+c.name, kube.Selector{})
		return err
	})
	var group errgroup.Group
	group.SetLimit(writers)
	for _, object := range objects {
		meta, scope := object.Metadata, c.api
		if meta.Namespace != "" {
			scope += "/namespaces/" + meta.Namespace
		}
		group.Go(func() error {
			err := kube.Retry(ctx, func(ctx context.Context) error {
				return client.Patch(ctx, path.Join(scope, c.name, meta.Name), types.MergePatchType, struct{}{}, nil)
			})
			if err != nil && !apierrors.IsNotFound(err) {
				return fmt.Errorf("rewrite %s: %w", path.Join(c.name, meta.Namespace, meta.Name), err)
			}
			return nil
		})
	}
	return errors.Join(err, group.Wait())
}
