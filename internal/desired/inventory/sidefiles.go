package inventory

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/internal/desired/merge"
)

const configDir = "/etc/kubernetes"

// A side file is one that a component reads. Rows address it by its role, and it gets its path from the merged flags.
const (
	auditPolicy     Doc = "audit policy"
	auditWebhook    Doc = "audit webhook"
	tokenWebhook    Doc = "token webhook"
	accessWebhook   Doc = "authorization webhook"
	authentication  Doc = "authentication file"
	authorization   Doc = "authorization file"
	oidcAuthority   Doc = "OIDC CA file"
	admission       Doc = "admission file"
	tracing         Doc = "tracing file"
	encryption      Doc = "encryption file"
	schedulerConfig Doc = "scheduler file"

	// These are named after their admission plugins.
	podSecurity     Doc = "PodSecurity"
	eventRateLimit  Doc = "EventRateLimit"
	podNodeSelector Doc = "PodNodeSelector"
	resourceQuota   Doc = "ResourceQuota"
)

var sideFileFlags = map[Doc]place{
	auditPolicy: apiFlag("audit-policy-file"), auditWebhook: apiFlag("audit-webhook-config-file"),
	tokenWebhook: apiFlag("authentication-token-webhook-config-file"), accessWebhook: apiFlag("authorization-webhook-config-file"),
	authentication: apiFlag("authentication-config"), authorization: apiFlag("authorization-config"), oidcAuthority: apiFlag("oidc-ca-file"),
	admission: apiFlag("admission-control-config-file"), tracing: apiFlag("tracing-config-file"), encryption: apiFlag("encryption-provider-config"),
	schedulerConfig: schedulerFlag("config"),
}

var admissionPlugins = []Doc{eventRateLimit, podNodeSelector, podSecurity, resourceQuota}

func isSideFile(doc Doc) bool {
	return sideFileFlags[doc].doc != "" || slices.Contains(admissionPlugins, doc)
}

var apiVolumes = at(Cluster, "apiServer.extraVolumes")

func (b *builder) certDir() string {
	return cmp.Or(b.presentText(at(Cluster, "certificatesDir")), configDir+"/pki")
}

func (b *builder) merged(p place) any { return p.path.Get(b.outcome.Documents[p.doc].After) }

// mount gives a feature its volume, unless the feature is on already with a volume of another name.
func (b *builder) mount(g *gate, volumes place, fields map[string]any, undo merge.Undo) {
	p := volumes.item(fields["name"].(string))
	if b.present(*g.anchor) == nil || b.present(p) != nil {
		b.want(p, merge.Want{Variable: g.variable, Value: fields, Mode: merge.Fill, Undo: undo})
	}
}

// mounted is the row of a volume that has the same path inside and outside.
func mounted(name, hostPath, pathType string) row {
	return fixed(apiVolumes.item(name), volume(name, hostPath, hostPath, true, pathType))
}

// skeleton is the row of what a new side file holds before any variable. A file that was there stays when its feature goes.
func skeleton(doc Doc, fields map[string]any) row { return fixed(at(doc, ""), fields).keptIfAdopted() }

func typed(apiVersion, kind string) map[string]any {
	return map[string]any{"apiVersion": apiVersion, "kind": kind}
}

// fileOf returns the document of a side file, or "" when no flag names one.
func (b *builder) fileOf(doc Doc) Doc {
	flag := sideFileFlags[doc]
	inside := cmp.Or(lastText(b.merged(flag)), b.unnamed[doc])
	if inside == "" {
		return ""
	}
	if doc == oidcAuthority {
		return Doc(textPrefix + b.hostPath(flag, inside))
	}
	return Doc(yamlPrefix + b.hostPath(flag, inside))
}

// hostPath follows a path inside the container of a flag's component to the node.
func (b *builder) hostPath(flag place, inside string) string {
	volumes, _ := b.merged(place{Cluster, flag.path[:1].Key("extraVolumes")}).([]any)
	closest, found := "", path.Clean(inside)
	for _, item := range append(slices.Clone(volumes), volume("", b.certDir(), b.certDir(), true, "")) {
		mountPath := path.Clean(merge.Text(merge.At("mountPath").Get(item)))
		if rest, ok := strings.CutPrefix(path.Clean(inside)+"/", mountPath+"/"); ok && len(mountPath) > len(closest) {
			closest, found = mountPath, path.Join(merge.Text(merge.At("hostPath").Get(item)), rest)
		}
	}
	return found
}

// placeSideFiles moves the wants from the files' roles to their paths.
func (b *builder) placeSideFiles() {
	b.placeAdmissionPlugins()
	b.completeEncryption()
	for _, doc := range slices.Sorted(maps.Keys(sideFileFlags)) {
		if file := b.fileOf(doc); file != "" {
			b.move(doc, at(file, ""))
		}
	}
}

func (b *builder) move(from Doc, to place) {
	for _, want := range b.wants[from] {
		want.Path = to.path.Join(want.Path)
		b.wants[to.doc] = append(b.wants[to.doc], want)
	}
}
