package inventory

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/internal/desired/merge"
)

// A variable such as "{{ ip }}" has a value per host, and a ConfigMap has room for one host's.

// Identity is what makes a value a host's own.
type Identity struct {
	Address string   `json:"address"`
	Names   []string `json:"names"`
}

const (
	addressPlaceholder = "<address>"
	namePlaceholder    = "<name>"
)

// Mask replaces the host's address and names in a value with placeholders, so that hosts' values can be compared.
func (id Identity) Mask(value string) string {
	mask := func(word, around, placeholder string) {
		if word != "" {
			pattern := regexp.MustCompile(`(^|[^` + around + `])` + regexp.QuoteMeta(word) + `($|[^` + around + `])`)
			value = pattern.ReplaceAllString(value, "${1}"+placeholder+"${2}")
		}
	}
	mask(id.Address, `\w.`, addressPlaceholder)
	for _, name := range id.Names {
		mask(name, `\w`, namePlaceholder)
	}
	return value
}

// SameButForHost reports whether own is this host's value and other is the same for some host.
func (id Identity) SameButForHost(own, other string) bool {
	masked := id.Mask(own)
	pattern := strings.NewReplacer(addressPlaceholder, `([0-9a-fA-F:.]+)`, namePlaceholder, `[\w.-]+`).Replace(regexp.QuoteMeta(masked))
	match := regexp.MustCompile("^" + pattern + "$").FindStringSubmatch(other)
	return masked != own && match != nil && !slices.ContainsFunc(match[1:], func(text string) bool {
		address, err := netip.ParseAddr(text)
		return err != nil || address.IsUnspecified() || address.IsLoopback()
	})
}

// Identity returns the host's.
func (o Overlay) Identity(site Site) Identity {
	return Identity{Address: site.Address, Names: []string{site.Name, merge.Text(o["inventory_hostname"])}}
}

// keepOtherHostsValues leaves a shared document alone where it has another host's version of a wanted value.
func (b *builder) keepOtherHostsValues(doc Doc, wants []merge.Want) []merge.Want {
	wants = slices.Clone(wants)
	for i, want := range wants {
		stored := want.Path.Get(b.site.Documents[doc])
		if list, _ := want.Value.([]any); want.Mode != merge.Set || len(list) > 1 || !b.identity.SameButForHost(lastText(want.Value), lastText(stored)) {
			continue
		}
		if list, _ := stored.([]any); len(list) > 1 { // The installer's own value stands before the user's.
			stored = list[len(list)-1:]
		}
		if wants[i].Value = stored; doc == Cluster {
			b.outcome.Own = append(b.outcome.Own, want)
		}
	}
	return wants
}
