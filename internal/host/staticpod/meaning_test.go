package staticpod

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

const plainManifest = `apiVersion: v1
kind: Pod
metadata:
  name: kube-apiserver
  namespace: kube-system
spec:
  hostNetwork: true
  containers:
  - name: kube-apiserver
    image: registry.k8s.io/kube-apiserver:v1.34.3
    command:
    - kube-apiserver
    - --audit-log-path=-
    - --profiling=true
    - --client-ca-file=/pki/ca.crt
    - --v=2
    ports:
    - containerPort: 6443
    livenessProbe:
      httpGet: {port: 6443}
    resources:
      requests: {cpu: 250m}
      limits: {memory: 1Gi}
    volumeMounts:
    - {name: certs, mountPath: /pki}
  volumes:
  - name: certs
    hostPath: {path: /etc/kubernetes/pki}
`

// edit replaces old, or with "spec" and "container" adds a line there.
func edit(t *testing.T, old, replacement string) string {
	if anchor := map[string]string{"spec": "  hostNetwork: true\n", "container": "    ports:\n"}[old]; anchor != "" {
		old, replacement = anchor, anchor[:len(anchor)-len(strings.TrimLeft(anchor, " "))]+replacement+"\n"+anchor
	}
	require.Contains(t, plainManifest, old)
	return strings.Replace(plainManifest, old, replacement, 1)
}

func mustParse(t *testing.T, text string) *Manifest {
	m, err := Parse("kube-apiserver.yaml", []byte(text))
	require.NoError(t, err, text)
	return m
}

func TestSpellingIsNoChange(t *testing.T) {
	asJSON, err := yaml.YAMLToJSON([]byte(plainManifest))
	require.NoError(t, err)
	texts := []string{
		string(asJSON), "\ufeff" + string(asJSON), "\ufeff" + plainManifest, strings.ReplaceAll(plainManifest, "\n", "\r\n"),
		"# Ours.\n---\n" + plainManifest + "---\n" + plainManifest, plainManifest + "status: {phase: Running}\n",
	}
	for _, each := range [][2]string{
		{"spec", "dnsPolicy: ClusterFirst"}, {"spec", "restartPolicy: Always"}, {"spec", "terminationGracePeriodSeconds: 30"},
		{"spec", "schedulerName: default-scheduler"}, {"spec", "enableServiceLinks: true"}, {"spec", "hostPID: false"}, {"spec", "securityContext: {}"},
		{"spec", "preemptionPolicy: PreemptLowerPriority"}, {"spec", "nodeName: cp1"}, {"spec", "hostNetwork: false"}, {"spec", "HostPID: true"},
		{"container", "imagePullPolicy: IfNotPresent"}, {"container", "terminationMessagePath: /dev/termination-log"},
		{"container", "terminationMessagePolicy: File"}, {"container", "securityContext: {privileged: false}"}, {"container", "env: []"},
		{"metadata:\n", "metadata:\n  creationTimestamp: null\n  resourceVersion: '7'\n"},
		{"containerPort: 6443", "{containerPort: 6443, hostPort: 6443, protocol: TCP}"},
		{"{port: 6443}", "{port: 6443, scheme: HTTP, path: /}\n      timeoutSeconds: 1\n      periodSeconds: 10\n      successThreshold: 1\n      failureThreshold: 3\n      initialDelaySeconds: 0"},
		{"pki}\n  volumes", "pki/, readOnly: false, mountPropagation: None}\n  volumes"}, {"kubernetes/pki}", `kubernetes/pki/, type: ""}`},
		{"250m", "0.25"}, {"250m", `"0.25"`}, {"250m", "250m, memory: 1024Mi"}, {"1Gi", "1073741824"},
		{"--client-ca-file=", "--client-ca-file\n    - "}, {"path=-", "path\n    - '-'"}, {"--profiling=true", "--profiling"}, {"--v=2", "-v=2"},
		{"    - --audit", "    args:\n    - --audit"}, {"    - --v=2", "    args: [--v, '2']"},
	} {
		texts = append(texts, edit(t, each[0], each[1]))
	}
	plain := mustParse(t, plainManifest)
	for _, text := range texts {
		m := mustParse(t, text)
		assert.Empty(t, Diff(m, plain), text)
		assert.Equal(t, plain.Flags(), m.Flags(), text)
		assert.True(t, m.Reads("/etc/kubernetes/pki/ca.crt"), text)
	}
}

func TestARealDifferenceIsSeen(t *testing.T) {
	for _, each := range [][3]string{
		{"spec", "dnsPolicy: Default", "spec.dnsPolicy"}, {"spec", "restartPolicy: Never", "spec.restartPolicy"},
		{"spec", "terminationGracePeriodSeconds: 0", "spec.terminationGracePeriodSeconds"}, {"spec", "enableServiceLinks: false", "spec.enableServiceLinks"},
		{"hostNetwork: true", "hostNetwork: true\n  hostNetwork: false", "spec.hostNetwork"},
		{"container", "imagePullPolicy: Always", "imagePullPolicy"}, {"container", "securityContext: {runAsUser: 0}", "securityContext.runAsUser"},
		{"container", "securityContext: {allowPrivilegeEscalation: false}", "securityContext.allowPrivilegeEscalation"},
		{"containerPort: 6443", "{containerPort: 6443, protocol: UDP}", "ports"}, {"{port: 6443}", "{port: 6443}\n      periodSeconds: 1", "livenessProbe.periodSeconds"},
		{"pki}\n  volumes", "pki, readOnly: true}\n  volumes", "volumeMounts.certs.readOnly"}, {"kubernetes/pki}", "kubernetes/pki, type: File}", "spec.volumes.certs.hostPath.type"},
		{"250m", "0.251", "resources.requests.cpu"}, {"1Gi", "1G", "resources.limits.memory"}, {"250m", "250m, memory: 1Mi", "resources.requests.memory"},
		{"    - --v=2", "    args: [--v, '3']", "--v"},
	} {
		changes := Diff(mustParse(t, edit(t, each[0], each[1])), mustParse(t, plainManifest))
		if assert.Len(t, changes, 1, each[1]) {
			assert.Equal(t, each[2], changes[0].Path)
		}
	}
}

func TestAnErrorHasTheLineAndNothingOfTheText(t *testing.T) {
	env := func(value string) string {
		return edit(t, "container", "env:\n    - name: bgp_peerpass\n      value: "+value)
	}
	for text, want := range map[string]string{
		env("*sesame"): "line 19: not valid YAML", env("!!int sesame"): "line 19: not valid YAML", env("{{ sesame }}"): "line 19: not valid YAML",
		env("@sesame"): "line 19: found character", env("sesame: x"): "line 19: mapping values",
		env("7355608"):                              "line 19: spec.containers.env.value has the wrong type",
		edit(t, "6443\n", "73556080000000000\n"):    "line 18: spec.containers.ports.containerPort has the wrong type",
		edit(t, "250m", "sesame"):                   "line 22: a value is not valid",
		edit(t, "namespace:", "deletionTimestamp:"): "line 5: a value is not valid",
		"{\n\"a\": sesame\n}\n":                     "line 2: not valid JSON",
		"{\n\"kind\": 7355608\n}\n":                 "line 2: kind has the wrong type",
		`{"spec": {"containers": [{"livenessProbe": {"httpGet": {` + "\n\n" + `"port": 1.5}}}]}}`: "line 3: spec.containers.livenessProbe.httpGet.port has",
		"sesame\n":       "line 1: the document has the wrong type",
		"kind: sesame\n": "is not a v1 Pod", "": "is not a v1 Pod",
		strings.Repeat("# sesame\n", maxSize/8): "larger than the limit",
	} {
		dir := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(dir, "kube-vip.yml"), []byte(text), 0o600))
		_, _, err := FindKubeVIP(dir)
		if assert.ErrorContains(t, err, want) {
			assert.Contains(t, err.Error(), filepath.Join(dir, "kube-vip.yml"))
			assert.NotRegexp(t, "sesame|7355608|kube-system", err.Error())
		}
	}
}

func TestAManifestIsFoundUnderAnyNameThatTheKubeletReads(t *testing.T) {
	for name, found := range map[string]bool{"kube-apiserver.yml": true, "api.json": true, ".kube-apiserver.yaml.swp": false} {
		dir := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(plainManifest), 0o600))
		require.NoError(t, os.WriteFile(filepath.Join(dir, "vip"), []byte(strings.ReplaceAll(plainManifest, APIServer, KubeVIP)), 0o600))
		set, err := Load(dir)
		require.NoError(t, err)
		assert.Equal(t, found, set[APIServer] != nil, name)
		assert.Equal(t, found, Path(dir, APIServer) == filepath.Join(dir, name), name)
		path, vip, err := FindKubeVIP(dir)
		require.NoError(t, err)
		assert.NotNil(t, vip)
		assert.Equal(t, filepath.Join(dir, "vip"), path)
	}
}
