// Package encryption edits an EncryptionConfiguration so that it only ever grows: without a key that it once had, stored data and backups cannot be read.
package encryption

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// Config is the file. A nil one stands for API servers that have none.
type Config struct {
	APIVersion string  `json:"apiVersion"`
	Kind       string  `json:"kind"`
	Groups     []Group `json:"resources"`
}

// Group is resources with their providers. The first key of the first provider writes, and all read.
type Group struct {
	Resources []string   `json:"resources"`
	Providers []Provider `json:"providers"`
}

// Provider maps its one type to its settings.
type Provider map[string]map[string]any

var identity = Provider{"identity": {}}

// From reads a tree of JSON. The error quotes none of it.
func From(tree any) (config *Config, err error) {
	text, _ := json.Marshal(tree) // It came from JSON.
	if json.Unmarshal(text, &config) != nil || config != nil && slices.ContainsFunc(config.Groups, func(g Group) bool { return len(g.Providers) == 0 || len(g.Resources) == 0 }) {
		return nil, errors.New("it is not an EncryptionConfiguration")
	}
	return config, nil
}

// Tree is the reverse.
func (c *Config) Tree() (tree any) {
	text, _ := json.Marshal(c) // It came from JSON.
	_ = json.Unmarshal(text, &tree)
	return tree
}

func (p Provider) kind() string {
	for kind := range p {
		return kind
	}
	return ""
}

func (p Provider) keys() []any {
	keys, _ := p[p.kind()]["keys"].([]any)
	return keys
}

func (p Provider) field(name string) any {
	if keys := p.keys(); len(keys) > 0 {
		key, _ := keys[0].(map[string]any)
		return key[name]
	}
	return nil
}

func (p Provider) same(other Provider) bool {
	return p.kind() == other.kind() && (p.kind() == identity.kind() || reflect.DeepEqual(p, other))
}

// readers has a provider for each key.
func (g Group) readers() (all []Provider) {
	for _, p := range g.Providers {
		for _, key := range p.keys() {
			all = append(all, Provider{p.kind(): {"keys": []any{key}}})
		}
		if len(p.keys()) == 0 {
			all = append(all, p)
		}
	}
	return all
}

// writingWith puts one first, and keeps all others for reading.
func (g Group) writingWith(writer Provider) Group {
	readers := g.readers()
	if readers[0].same(writer) {
		return g
	}
	g.Providers = []Provider{writer}
	if slices.ContainsFunc(readers, identity.same) { // So that groups with the same keys are spelled alike.
		readers = append(slices.DeleteFunc(readers, identity.same), identity)
	}
	for _, p := range slices.DeleteFunc(readers, writer.same) {
		if last := len(g.Providers) - 1; len(p.keys()) > 0 && g.Providers[last].kind() == p.kind() {
			g.Providers[last] = Provider{p.kind(): {"keys": slices.Concat(g.Providers[last].keys(), p.keys())}}
		} else {
			g.Providers = append(g.Providers, p)
		}
	}
	return g
}

func (c *Config) groups() []Group {
	if c == nil {
		return nil
	}
	return c.Groups
}

// Covers reports whether a name in a group, which may be a wildcard, stands for a resource.
func Covers(name, resource string) bool {
	_, group, _ := strings.Cut(resource, ".")
	return name == resource || name == "*.*" || name == "*."+group
}

func (c *Config) indexOf(resource string) int {
	return slices.IndexFunc(c.groups(), func(g Group) bool {
		return slices.ContainsFunc(g.Resources, func(name string) bool { return Covers(name, resource) })
	})
}

func (c *Config) readers(resource string) []Provider {
	if i := c.indexOf(resource); i >= 0 {
		return c.Groups[i].readers()
	}
	return []Provider{identity}
}

// Wish is what variables ask for. Empty fields leave what the file has.
type Wish struct {
	Provider  string   `json:"provider,omitempty"`
	Secret    string   `json:"secret,omitempty"`
	Resources []string `json:"resources,omitempty"`
}

// Granting returns the file in which the wished key writes the wished resources, and those of the first group. newSecret is called if there is no key.
func (c *Config) Granting(w Wish, newSecret func() string) *Config {
	wanted := &Config{APIVersion: "apiserver.config.k8s.io/v1", Kind: "EncryptionConfiguration"}
	if c != nil {
		wanted.APIVersion, wanted.Groups = c.APIVersion, slices.Clone(c.Groups)
	}
	if len(w.Resources)+len(wanted.Groups) == 0 {
		w.Resources = []string{"secrets"}
	}
	// A first group that exempts resources from a later wildcard has no key.
	first := max(0, slices.IndexFunc(wanted.Groups, func(g Group) bool { return len(g.readers()) > 1 || !g.readers()[0].same(identity) }))
	for _, resource := range w.Resources {
		if wanted.indexOf(resource) < 0 {
			added := Group{[]string{resource}, []Provider{identity}}
			if len(wanted.Groups) > 0 {
				added = Group{added.Resources, wanted.Groups[first].Providers}.writingWith(identity)
			}
			wanted.Groups = append(wanted.Groups, added)
		}
	}
	writer := wanted.writer(first, w, newSecret)
	for i, g := range wanted.Groups {
		// Groups that someone has given keys of their own stay.
		isOurs := slices.ContainsFunc(g.readers(), func(p Provider) bool {
			return !p.same(identity) && slices.ContainsFunc(c.readers(wanted.Groups[first].Resources[0]), p.same)
		})
		isWished := slices.ContainsFunc(w.Resources, func(resource string) bool { return wanted.indexOf(resource) == i })
		if i == first || isOurs || isWished && g.readers()[0].same(identity) {
			wanted.Groups[i] = g.writingWith(writer)
		}
	}
	if reflect.DeepEqual(wanted.Groups, c.groups()) {
		return c
	}
	return wanted.joined()
}

func (c *Config) writer(first int, w Wish, newSecret func() string) Provider {
	known := slices.DeleteFunc(c.Groups[first].readers(), identity.same)
	if len(known) > 0 && known[0].kind() == "kms" {
		return known[0]
	}
	if w.Provider == "" {
		w.Provider = append(known, Provider{"secretbox": nil})[0].kind()
	}
	if i := slices.IndexFunc(known, func(p Provider) bool {
		return p.kind() == w.Provider && (w.Secret == "" || p.field("secret") == w.Secret)
	}); i >= 0 {
		return known[i]
	}
	if w.Secret == "" {
		w.Secret = newSecret()
	}
	name := "key"
	for n := 2; slices.ContainsFunc(known, func(p Provider) bool { return p.field("name") == name }); n++ {
		name = fmt.Sprint("key", n)
	}
	return Provider{w.Provider: {"keys": []any{map[string]any{"name": name, "secret": w.Secret}}}}
}

// joined makes one group of neighbours that have the same providers. A wildcard may not share a group with what it covers.
func (c *Config) joined() *Config {
	var groups []Group
	for _, g := range c.Groups {
		if last := len(groups) - 1; last >= 0 && slices.EqualFunc(groups[last].readers(), g.readers(), Provider.same) &&
			!strings.Contains(strings.Join(slices.Concat(groups[last].Resources, g.Resources), ""), "*") {
			groups[last].Resources = slices.Concat(groups[last].Resources, g.Resources)
		} else {
			groups = append(groups, g)
		}
	}
	return &Config{c.APIVersion, c.Kind, groups}
}

// Switching names the resources that wanted writes with another key than c does.
func (c *Config) Switching(wanted *Config) (resources []string) {
	for _, g := range wanted.groups() {
		for _, resource := range g.Resources {
			if !c.readers(resource)[0].same(wanted.readers(resource)[0]) {
				resources = append(resources, resource)
			}
		}
	}
	return resources
}

// Unreadable names those of them that a server with c could not read.
func (c *Config) Unreadable(wanted *Config) []string {
	return slices.DeleteFunc(c.Switching(wanted), func(resource string) bool {
		return slices.ContainsFunc(c.readers(resource), wanted.readers(resource)[0].same)
	})
}

// Accepting returns the file that reads all that wanted does, and still writes as c does.
func (c *Config) Accepting(wanted *Config) *Config {
	between := &Config{APIVersion: wanted.APIVersion, Kind: wanted.Kind}
	for _, g := range wanted.Groups {
		for _, resource := range g.Resources {
			between.Groups = append(between.Groups, Group{[]string{resource}, g.Providers}.writingWith(c.readers(resource)[0]))
		}
	}
	return between.joined()
}

// Keys returns what writes each resource.
func (c *Config) Keys() map[string]Provider {
	keys := map[string]Provider{}
	for _, g := range c.groups() {
		for _, resource := range g.Resources {
			keys[resource] = c.readers(resource)[0]
		}
	}
	return keys
}
