package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/kuberefit/kuberefit/internal/desired/merge"
)

func clusterDNS(b *builder) {
	present := merge.Text(merge.At("clusterDNS").First().Get(b.site.Documents[Kubelet]))
	address, _ := netip.ParseAddr(present)
	nodeLocalNow := address.IsLinkLocalUnicast() || present != "" && present == b.text("nodelocaldns_ip")
	deciders := slices.DeleteFunc([]string{"manual_dns_server", "skydns_server", "dns_mode", "enable_nodelocaldns"}, func(name string) bool { return isBlank(b.variables[name]) })

	var servers []any
	switch mode := b.text("dns_mode"); {
	case !b.has(Kubelet):
		return
	case b.isOn("enable_nodelocaldns") || nodeLocalNow && !b.isOff("enable_nodelocaldns"):
		deciders = slices.DeleteFunc([]string{"nodelocaldns_ip", "enable_nodelocaldns"}, func(name string) bool { return !b.isSet(name) })
		servers = []any{cmp.Or(b.text("nodelocaldns_ip"), map[bool]string{true: present, false: "169.254.25.10"}[nodeLocalNow])}
	case len(deciders) == 0:
	case mode == "manual" && b.text("manual_dns_server") == "":
		b.fail(errors.New("dns_mode is manual, so manual_dns_server must be set"))
	case mode == "manual":
		servers = []any{b.text("manual_dns_server")}
	case mode == "none":
	case mode != "" && mode != "coredns" && mode != "coredns_dual":
		b.fail(fmt.Errorf("dns_mode must be coredns, coredns_dual, manual or none, not %q", mode))
	default:
		servers = []any{b.dnsServer("skydns_server", 3)}
		if mode == "coredns_dual" {
			servers = append(servers, b.dnsServer("skydns_server_secondary", 4))
		}
		deciders = slices.DeleteFunc(deciders, func(name string) bool { return name == "manual_dns_server" })
	}
	if len(deciders) == 0 {
		return
	}
	b.want(at(Kubelet, "clusterDNS"), merge.Want{Variable: deciders[0], Value: servers, Mode: merge.Set, Undo: merge.KeepAdopted})
	if len(servers) > 0 { // kubeadm stores its own address for none.
		b.want(at(SharedKubelet, "clusterDNS"), merge.Want{Variable: deciders[0], Value: servers, Mode: merge.Set, Undo: merge.KeepAdopted})
	}
}

// dnsServer returns a variable's address, or else the one where this layout's installer puts CoreDNS.
func (b *builder) dnsServer(name string, index int) string {
	if given := b.text(name); given != "" {
		return given
	}
	ranges, err := b.site.ServiceRanges()
	if err == nil && len(prefixes(ranges)) == 0 {
		err = fmt.Errorf("%q is not a CIDR range", ranges)
	}
	if err != nil {
		b.fail(fmt.Errorf("derive %s from the service range: %w", name, err))
		return ""
	}
	if !b.site.Kubespray {
		index += 7 // kubeadm's is the tenth.
	}
	address := prefixes(ranges)[0].Addr()
	for range index {
		address = address.Next()
	}
	return address.String()
}
