package inventory

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/internal/desired/merge"
	"github.com/kuberefit/kuberefit/pkg/config"
)

// table maps every variable to its places. Of two rows for one place the later wins, so users' extra arguments come last.
// docs/reference/variables.md is generated from it.
func table() []row {
	var rows []row
	for _, s := range sections() {
		rows = append(rows, s.rows...)
	}
	return rows
}

type section struct {
	title string
	rows  []row
}

func sections() []section {
	return []section{
		{"The cluster", clusterRows()},
		{"Feature gates", featureGateRows()},
		{"etcd, where kubeadm runs it", stackedEtcdRows()},
		{"An external etcd", externalEtcdRows()},
		{"API server", apiServerRows()},
		{"Authentication and authorization", accessRows()},
		{"Audit", auditRows()},
		{"Admission", admissionRows()},
		{"Tracing and encryption", append(tracingRows(), encryptionRows()...)},
		{"Controller manager", controllerRows()},
		{"Scheduler", schedulerRows()},
		{"Extra arguments, volumes and patches", extraRows()},
		{"Certificate names", certificateRows()},
		{"kube-proxy", append(proxyRows(), kernelRows()...)},
		{"Kubelet", kubeletRows()},
		{"kube-vip", kubeVIPRows()},
		{"Labels and taints", nodeRows()},
		{"What cannot change", fixedRows()},
		{"What is refused", refusedRows()},
	}
}

type place struct {
	doc  Doc
	path merge.Path
}

func at(doc Doc, dotted string) place { return place{doc, merge.At(dotted)} }

func (p place) equals(other place) bool {
	return p.doc == other.doc && slices.Equal(p.path, other.path)
}
func (p place) isFlag() bool {
	return len(p.path) > 0 && strings.HasPrefix(p.path[len(p.path)-1], "-")
}
func (p place) key(key string) place     { return place{p.doc, p.path.Key(key)} }
func (p place) item(name string) place   { return place{p.doc, p.path.Item(name)} }
func (p place) flag(name string) place   { return place{p.doc, p.path.Flag(name)} }
func (p place) pair(name string) place   { return place{p.doc, p.path.Pair(name)} }
func (p place) member(name string) place { return place{p.doc, p.path.Member(name)} }

func argsOf(component config.Component) place { return at(Cluster, string(component)) }

func apiFlag(name string) place        { return argsOf(config.APIServerArgs).flag(name) }
func controllerFlag(name string) place { return argsOf(config.ControllerManagerArgs).flag(name) }
func schedulerFlag(name string) place  { return argsOf(config.SchedulerArgs).flag(name) }
func etcdFlag(name string) place       { return argsOf(config.EtcdArgs).flag(name) }
func kubeletFlag(name string) place    { return at(KubeletFlags, "flags").flag(name) }

func allThree(flag string) []place {
	return []place{apiFlag(flag), controllerFlag(flag), schedulerFlag(flag)}
}

// row is one variable's meaning, or with no name a value that its gate brings.
type row struct {
	name   string
	kind   kind
	places []place
	// def is Kubespray's default. When brought is true, the gate's feature brings it.
	def     any
	brought bool
	// implied is what the component does when the place is empty.
	implied any
	// omitted is a value for which Kubespray leaves the place empty, though the component takes that for something else.
	omitted any
	undo    merge.Undo
	gate    *gate
	// required variables must be set while their feature is being switched on.
	required bool
	// spread gives each part of the value a place of its own.
	spread func(b *builder, r row, p place, value any)

	// rule replaces the places for variables that only make sense together. It reads name and others.
	rule func(*builder)
	// everywhere is true for a rule that concerns workers too.
	everywhere bool
	others     []string
	note       string
}

func variable(name string, as kind, places ...place) row {
	return row{name: name, kind: as, places: places}
}

// fixed is a value that comes with a feature.
func fixed(p place, value any) row { return row{places: []place{p}, def: value, brought: true} }

func rule(apply func(*builder), note string, names ...string) row {
	return row{name: names[0], others: names[1:], rule: apply, note: note}
}

// read lists variables that are read after the rows have been applied.
func read(note string, names ...string) row { return rule(func(*builder) {}, note, names...) }

func (r row) or(def any) row           { r.def = def; return r }
func (r row) bringing(def any) row     { r.def, r.brought = def, true; return r }
func (r row) implying(value any) row   { r.implied = value; return r }
func (r row) omitting(value any) row   { r.omitted = value; return r }
func (r row) onEveryNode() row         { r.everywhere = true; return r }
func (r row) keptIfAdopted() row       { r.undo = merge.KeepAdopted; return r }
func (r row) noting(note string) row   { r.note = note; return r }
func (r row) eachKey() row             { r.spread = spreadKeys; return r }
func (r row) eachFlag() row            { r.spread = spreadFlags; return r }
func (r row) eachMember() row          { r.spread = spreadMembers; return r }
func (r row) eachVolume() row          { r.spread = spreadVolumes; return r }
func (r row) orImplying(value any) row { return r.or(value).implying(value) }

func (r row) variables() []string {
	names := append([]string{r.name}, r.others...)
	if r.gate != nil {
		names = append(names, r.gate.variable)
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

func spreadKeys(b *builder, r row, p place, value any) {
	fields := value.(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if b.overruledInFile(p.key(key), r.name, fields[key]) {
			continue
		}
		if gates, isMap := fields[key].(map[string]any); isMap && key == "featureGates" {
			spreadKeys(b, r, p.key(key), gates)
		} else {
			b.set(p.key(key), r.name, fields[key])
		}
	}
}

// spreadFlags takes a list for a flag that is repeated, and null for one that must go.
func spreadFlags(b *builder, r row, p place, value any) {
	flags := value.(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(flags)) {
		values, isList := flags[name].([]any)
		if !isList {
			values = []any{flags[name]}
		}
		var all repeated
		for _, each := range values {
			plain, err := text(each)
			if err != nil {
				b.fail(fmt.Errorf("%s.%s must be a value or a list of values", r.name, name))
			}
			all = append(all, plain)
		}
		if flags[name] == nil || len(all) == 0 {
			b.set(p.flag(strings.TrimLeft(name, "-")), r.name, nil)
		} else {
			b.addExtraFlag(p, strings.TrimLeft(name, "-"), r.name, all)
		}
	}
}

func spreadMembers(b *builder, r row, p place, value any) {
	for _, member := range value.([]any) {
		b.want(p.member(member.(string)), merge.Want{Variable: r.name, Value: true, Mode: merge.Set, Undo: r.undo})
	}
}

func spreadVolumes(b *builder, r row, p place, value any) {
	for i, item := range value.([]any) {
		given, _ := item.(map[string]any)
		name, hostPath, mountPath := merge.Text(given["name"]), merge.Text(given["hostPath"]), merge.Text(given["mountPath"])
		if name == "" || hostPath == "" || mountPath == "" {
			b.fail(fmt.Errorf("%s[%d] needs name, hostPath and mountPath", r.name, i))
			continue
		}
		writable, _ := boolean(given["writable"])
		readOnly, err := boolean(given["readOnly"])
		if err != nil {
			readOnly = writable != true
		}
		b.set(p.item(name), r.name, volume(name, hostPath, mountPath, readOnly == true, merge.Text(given["pathType"])))
	}
}

func volume(name, hostPath, mountPath string, readOnly bool, pathType string) map[string]any {
	fields := map[string]any{"name": name, "hostPath": hostPath, "mountPath": mountPath}
	if readOnly {
		fields["readOnly"] = true
	}
	if pathType != "" {
		fields["pathType"] = pathType
	}
	return fields
}
