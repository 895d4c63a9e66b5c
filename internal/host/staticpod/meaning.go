package staticpod

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kuberefit/kuberefit/internal/host/cri"
	"github.com/kuberefit/kuberefit/pkg/config"
)

// Diff compares two manifests by meaning. Either may be nil. The component's own flags and image get short paths.
func Diff(before, after *Manifest) []config.Change {
	var documents [2]*config.Document
	var own string
	for i, m := range []*Manifest{before, after} {
		if m != nil {
			documents[i], own = m.meaning, "spec.containers."+m.container().Name+"."
		}
	}
	changes := config.Diff(documents[0], documents[1])
	for i := range changes {
		changes[i].Path = strings.TrimPrefix(strings.TrimPrefix(changes[i].Path, own+"command."), own)
	}
	return changes
}

// meaningOf spells the pod in one way, without the fields that the kubelet ignores, overwrites or would fill in alike.
// The defaults are listed here because Kubernetes keeps its own in no importable module.
func meaningOf(m *Manifest) (*config.Document, error) {
	pod, own := m.Pod()
	pod.ObjectMeta = metav1.ObjectMeta{Name: pod.Name, Namespace: pod.Namespace, Labels: pod.Labels, Annotations: pod.Annotations}
	pod.Status, pod.Spec.NodeName = corev1.PodStatus{}, ""
	omit(&pod.Namespace, metav1.NamespaceDefault)

	spec := &pod.Spec
	omit(&spec.DNSPolicy, corev1.DNSClusterFirst)
	omit(&spec.RestartPolicy, corev1.RestartPolicyAlways)
	omit(&spec.SchedulerName, corev1.DefaultSchedulerName)
	omitPointer(&spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
	omitPointer(&spec.EnableServiceLinks, corev1.DefaultEnableServiceLinks)
	omitPointer(&spec.PreemptionPolicy, corev1.PreemptLowerPriority)
	omitPointer(&spec.HostUsers, true)
	omitPointer(&spec.ShareProcessNamespace, false)
	omitPointer(&spec.SetHostnameAsFQDN, false)
	if spec.SecurityContext != nil {
		omitPointer(&spec.SecurityContext.RunAsNonRoot, false)
	}
	for i := range spec.Tolerations {
		omit(&spec.Tolerations[i].Operator, corev1.TolerationOpEqual)
	}
	for _, volume := range spec.Volumes {
		if volume.HostPath != nil {
			volume.HostPath.Path = path.Clean(volume.HostPath.Path)
			omitPointer(&volume.HostPath.Type, corev1.HostPathUnset)
		}
	}
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			omitContainerDefaults(&containers[i], spec.HostNetwork)
		}
	}
	if slices.Contains(Components, pod.Name) && len(own.Command) > 0 && path.Base(own.Command[0]) == pod.Name {
		own.Command, own.Args = joinValues(m.Command()), nil
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(pod)
	if err != nil {
		return nil, err
	}
	return podDocument(fields)
}

func omitContainerDefaults(c *corev1.Container, hostNetwork bool) {
	pull := corev1.PullIfNotPresent
	if tag := cri.Tag(c.Image); tag == "latest" || tag == "" && !strings.Contains(c.Image, "@") {
		pull = corev1.PullAlways
	}
	omit(&c.ImagePullPolicy, pull)
	omit(&c.TerminationMessagePath, corev1.TerminationMessagePathDefault)
	omit(&c.TerminationMessagePolicy, corev1.TerminationMessageReadFile)
	for i := range c.Ports {
		omit(&c.Ports[i].Protocol, corev1.ProtocolTCP)
		if hostNetwork {
			omit(&c.Ports[i].HostPort, c.Ports[i].ContainerPort)
		}
	}
	for _, variable := range c.Env {
		if variable.ValueFrom != nil && variable.ValueFrom.FieldRef != nil {
			omit(&variable.ValueFrom.FieldRef.APIVersion, "v1")
		}
	}
	for i := range c.VolumeMounts {
		mount := &c.VolumeMounts[i]
		mount.MountPath = path.Clean(mount.MountPath)
		omitPointer(&mount.MountPropagation, corev1.MountPropagationNone)
		omitPointer(&mount.RecursiveReadOnly, corev1.RecursiveReadOnlyDisabled)
	}
	if security := c.SecurityContext; security != nil {
		omitPointer(&security.Privileged, false)
		omitPointer(&security.ReadOnlyRootFilesystem, false)
		omitPointer(&security.AllowPrivilegeEscalation, true)
		omitPointer(&security.ProcMount, corev1.DefaultProcMount)
	}
	for _, probe := range []*corev1.Probe{c.StartupProbe, c.LivenessProbe, c.ReadinessProbe} {
		omitProbeDefaults(probe)
	}
	for name, limit := range c.Resources.Limits {
		if request, stated := c.Resources.Requests[name]; stated && request.Cmp(limit) == 0 {
			delete(c.Resources.Requests, name)
		}
	}
	for _, list := range []corev1.ResourceList{c.Resources.Requests, c.Resources.Limits} {
		for name, amount := range list {
			list[name] = shortest(amount)
		}
	}
}

func omitProbeDefaults(probe *corev1.Probe) {
	if probe == nil {
		return
	}
	omit(&probe.TimeoutSeconds, 1)
	omit(&probe.PeriodSeconds, 10)
	omit(&probe.SuccessThreshold, 1)
	omit(&probe.FailureThreshold, 3)
	if probe.HTTPGet != nil {
		omit(&probe.HTTPGet.Scheme, corev1.URISchemeHTTP)
		omit(&probe.HTTPGet.Path, "/")
	}
}

// shortest spells equal amounts alike, such as 1073741824 and 1Gi.
func shortest(amount resource.Quantity) resource.Quantity {
	decimal, binary := resource.NewDecimalQuantity(*amount.AsDec(), resource.DecimalSI), resource.NewDecimalQuantity(*amount.AsDec(), resource.BinarySI)
	if len(binary.String()) < len(decimal.String()) {
		return *binary
	}
	return *decimal
}

func omit[T comparable](field *T, byDefault T) {
	if *field == byDefault {
		*field = *new(T)
	}
}

func omitPointer[T comparable](field **T, byDefault T) {
	if *field != nil && **field == byDefault {
		*field = nil
	}
}
