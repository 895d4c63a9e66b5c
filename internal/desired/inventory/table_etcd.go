package inventory

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"path"
	"strings"

	"github.com/kuberefit/kuberefit/internal/desired/merge"
	"github.com/kuberefit/kuberefit/internal/host/cri"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/version"
)

func (b *builder) stackedEtcd() bool { return b.present(at(Cluster, "etcd.external")) == nil }

func stackedEtcdRows() []row {
	repository := at(Cluster, "etcd.local.imageRepository")
	return onlyIf("", (*builder).stackedEtcd).over(
		rule(etcdRegistry, "The registry of etcd's image, on a Kubespray cluster.", "quay_image_repo"),
		variable("etcd_image_repo", spelled(registryOf("etcd")), repository).keptIfAdopted(),
		rule(pinEtcd, "etcd's image tag, which never goes down. Deleting the variable hands etcd's version back to kubeadm, except on a Kubespray cluster, where the tag stays.", "etcd_version", "etcd_image_tag"),
		variable("etcd_metrics", text, etcdFlag("metrics")).or("basic"),
		variable("etcd_election_timeout", number, etcdFlag("election-timeout")).or(5000),
		variable("etcd_heartbeat_interval", number, etcdFlag("heartbeat-interval")).or(250),
		variable("etcd_compaction_retention", text, etcdFlag("auto-compaction-retention")).or(8),
		variable("etcd_listen_metrics_urls", text, etcdFlag("listen-metrics-urls")),
		variable("etcd_snapshot_count", number, etcdFlag("snapshot-count")).or(100000),
		variable("etcd_quota_backend_bytes", number, etcdFlag("quota-backend-bytes")).or(2147483648),
		variable("etcd_max_request_bytes", number, etcdFlag("max-request-bytes")).or(1572864),
		variable("etcd_log_level", text, etcdFlag("log-level")).or("info"),
		variable("etcd_extra_vars", mapping, argsOf(config.EtcdArgs)).eachFlag(),
	)
}

func etcdRegistry(b *builder) {
	if registry := b.text("quay_image_repo"); registry != "" && b.site.Kubespray {
		b.want(at(Cluster, "etcd.local.imageRepository"), merge.Want{Variable: "quay_image_repo", Value: registry + "/coreos", Mode: merge.Set, Undo: merge.KeepAdopted})
	}
}

func pinEtcd(b *builder) {
	wanted, _ := b.get("etcd_version", func(value any) (any, error) {
		parsed, err := version.Parse(merge.Text(value))
		if err != nil {
			return nil, errors.New(`must be a full version in quotes, such as "3.5.26"`)
		}
		return parsed, nil
	}).(version.Version)
	tag := at(Cluster, "etcd.local.imageTag")
	value := b.presentText(tag)
	name, given, present := "etcd_version", b.text("etcd_image_tag"), cri.TagVersion("etcd:"+value)
	if given != "" {
		name, wanted = "etcd_image_tag", cri.TagVersion("etcd:"+given)
	}
	if between := etcdOnTheWay(b.site.Version, present, wanted); b.site.Passing && between != wanted {
		given, wanted = "", cmp.Or(between, present)
	}
	switch {
	case given != "":
		value = given
	case wanted.IsZero():
		return
	case present == wanted:
	case strings.HasPrefix(value, "v"): // etcd's own images are tagged v3.5.26, and Kubernetes' 3.5.26-0.
		value = wanted.String()
	default:
		value = wanted.Bare() + "-0"
	}
	undo := merge.Clear
	if b.site.Kubespray { // Its registry does not have the tags that kubeadm would choose.
		undo = merge.Never
	}
	b.want(tag, merge.Want{Variable: name, Value: value, Mode: merge.Set, Undo: undo})
}

func externalEtcdRows() []row {
	external := onlyIf("", func(b *builder) bool { return !b.stackedEtcd() })
	return external.over(
		variable("etcd_access_addresses", list, at(Cluster, "etcd.external.endpoints")).keptIfAdopted(),
		rule(etcdClientFiles, "The API server's files for reaching etcd.", "etcd_cert_dir", "etcd_config_dir", "kube_etcd_cacert_file", "kube_etcd_cert_file", "kube_etcd_key_file"),
		rule(eventsCluster, "API server `--etcd-servers-overrides`; by default the main cluster's hosts on port 2383.", "etcd_events_cluster_enabled", "etcd_events_access_addresses_semicolon"),
	)
}

func etcdClientFiles(b *builder) {
	dirName, given := "etcd_cert_dir", b.text("etcd_cert_dir")
	if parent := b.text("etcd_config_dir"); given == "" && parent != "" {
		dirName, given = "etcd_config_dir", parent+"/ssl"
	}
	for _, file := range [][2]string{{"caFile", "kube_etcd_cacert_file"}, {"certFile", "kube_etcd_cert_file"}, {"keyFile", "kube_etcd_key_file"}} {
		p, name := at(Cluster, "etcd.external."+file[0]), file[1]
		dir, base := path.Split(b.presentText(p))
		if given != "" && path.Clean(given) != path.Clean(dir) {
			dir = given
		} else if b.text(name) == "" {
			continue
		}
		if b.text(name) == "" {
			name = dirName
		} else {
			base = b.text(name)
		}
		b.want(p, merge.Want{Variable: name, Value: path.Join(dir, base), Mode: merge.Set, Undo: merge.Never})
	}
}

func eventsCluster(b *builder) {
	const name = "etcd_events_cluster_enabled"
	flag := apiFlag("etcd-servers-overrides")
	var servers []string
	endpoints, _ := b.present(at(Cluster, "etcd.external.endpoints")).([]any)
	for _, endpoint := range endpoints {
		if parsed, err := url.Parse(merge.Text(endpoint)); err == nil {
			servers = append(servers, parsed.Scheme+"://"+net.JoinHostPort(parsed.Hostname(), "2383"))
		}
	}
	switch b.stateOf(name) {
	case off:
		b.remove(flag, name)
	case on:
		b.want(flag, merge.Want{Variable: name, Value: "/events#" + strings.Join(servers, ";"), Mode: merge.Fill})
		if given := b.text("etcd_events_access_addresses_semicolon"); given != "" {
			b.set(flag, "etcd_events_access_addresses_semicolon", "/events#"+given)
		}
	}
}
