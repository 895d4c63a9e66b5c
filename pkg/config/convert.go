package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/pkg/version"
)

// APIVersionFor returns the configuration API that a kubeadm release writes.
func APIVersionFor(kubeadm version.Version) string {
	if kubeadm.Minor() < 31 {
		return V1beta3
	}
	return V1beta4
}

type place struct {
	kind Kind
	path []string
}

// moved pairs a field's place in v1beta3 with its place in v1beta4.
var moved = [][2]place{
	{{Cluster, []string{"apiServer", "timeoutForControlPlane"}}, {Init, []string{"timeouts", "controlPlaneComponentHealthCheck"}}},
	{{Join, []string{"discovery", "timeout"}}, {Join, []string{"timeouts", "discovery"}}},
}

var onlyInV1beta4 = map[Kind][]string{
	Cluster: {
		"encryptionAlgorithm", "certificateValidityPeriod", "caCertificateValidityPeriod", "dns.disabled", "proxy",
		"apiServer.extraEnvs", "controllerManager.extraEnvs", "scheduler.extraEnvs", "etcd.local.extraEnvs", "etcd.external.httpEndpoints",
	},
	Init: {"dryRun", "timeouts", "nodeRegistration.imagePullSerial"},
	Join: {"dryRun", "timeouts", "nodeRegistration.imagePullSerial"},
}

// Convert returns a copy of the file with kubeadm's documents in [V1beta3] or [V1beta4]; others are copied as they are.
// It adds no defaults and drops nothing: what v1beta3 cannot hold is an error that names each field.
// One timeout moves between the Cluster and Init documents, so an Init document may come or go.
func (f File) Convert(apiVersion string) (File, error) {
	if apiVersion != V1beta3 && apiVersion != V1beta4 {
		return nil, fmt.Errorf("cannot convert to %q: use %s or %s", apiVersion, V1beta3, V1beta4)
	}
	result := f.Clone()
	var problems []error
	var converted []Kind
	for _, d := range result {
		if strings.HasPrefix(d.APIVersion(), "kubeadm.k8s.io/") && d.APIVersion() != apiVersion {
			problems = append(problems, d.convertArgs(apiVersion))
			converted = append(converted, d.Kind())
		}
	}
	for _, pair := range moved {
		from, to := pair[0], pair[1]
		if apiVersion == V1beta3 {
			from, to = to, from
		}
		if slices.Contains(converted, from.kind) {
			var err error
			result, err = result.move(from, to, apiVersion)
			problems = append(problems, err)
		}
	}
	if apiVersion == V1beta3 {
		for _, kind := range converted {
			problems = append(problems, result.Find(kind).dropEmptyV1beta4Fields())
		}
	}
	if err := errors.Join(problems...); err != nil {
		return nil, err
	}
	return result, nil
}

func (d *Document) convertArgs(apiVersion string) error {
	if d.APIVersion() != V1beta3 && d.APIVersion() != V1beta4 {
		return fmt.Errorf("%s is in %s, which cannot be converted", d.Kind(), d.APIVersion())
	}
	if componentsOf[d.Kind()] == nil {
		return fmt.Errorf("%s does not exist in %s", d.Kind(), V1beta3)
	}
	d.fields["apiVersion"] = apiVersion
	var problems []error
	for _, component := range componentsOf[d.Kind()] {
		problems = append(problems, d.setArgs(component, d.Args(component)))
	}
	return errors.Join(problems...)
}

func (f File) move(from, to place, apiVersion string) (File, error) {
	source := f.Find(from.kind)
	value := source.Get(from.path...)
	if value == nil {
		return f, nil
	}
	if f.Find(to.kind) == nil {
		f = f.With(New(apiVersion, to.kind))
	}
	err := f.Find(to.kind).Set(value, to.path...)
	source.Delete(from.path...)
	if isEmpty(source.Get(from.path[0])) {
		source.Delete(from.path[0])
	}
	if source.Kind() == Init && len(source.fields) == len(New("", "").fields) {
		f = slices.DeleteFunc(f, func(d *Document) bool { return d == source })
	}
	return f, err
}

func (d *Document) dropEmptyV1beta4Fields() error {
	var problems []error
	for _, field := range onlyInV1beta4[d.Kind()] {
		path := strings.Split(field, ".")
		if !isEmpty(d.Get(path...)) {
			problems = append(problems, fmt.Errorf("%s %s does not exist in %s", d.Kind(), field, V1beta3))
		}
		d.Delete(path...)
	}
	return errors.Join(problems...)
}
