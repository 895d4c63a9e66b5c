package main

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// marker stands for every secret. It has the length of the secret half of a bootstrap token.
const marker = "zq7marker0000x9k"

// In these inputs MARK is a secret, MARK64 one in base64, and PIN one that is a number.
const (
	kubeconfigUsers = `users:
- name: admin
  user:
    token: MARK
- name: other
  user:
    client-key-data: MARK64
    password: MARK
    auth-provider:
      name: oidc
      config:
        id-token: MARK
        refresh: MARK
    exec:
      args: [--login, MARK]
      env:
      - name: VAULT
        value: MARK
`
	webhookInput = `apiVersion: v1
kind: Config
clusters:
- name: hook
  cluster:
    server: https://me:MARK@hook.example/in?api_key=MARK&sig=MARK
    proxy-url: me:MARK@proxy.example:3128
` + kubeconfigUsers
	kubeadmInput = `certificateKey: MARK
bootstrapTokens:
- token: abcdef.MARK
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: JoinConfiguration
discovery:
  tlsBootstrapToken: abcdef.MARK
  bootstrapToken:
    token: abcdef.MARK
controlPlane:
  certificateKey: MARK
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v1.34.3
etcd:
  external:
    endpoints:
    - https://root:MARK@etcd.example:2379
apiServer:
  extraArgs:
  - name: oidc-client-secret
    value: MARK
  - name: oidc-issuer-url
    value: https://login.example/?k=MARK
  extraEnvs:
  - name: https_proxy
    value: user:MARK@proxy:3128
  - name: DB_PASS
    value: MARK
  - name: PRIVATE_KEY
    value: MARK
  - name: OTEL_EXPORTER_OTLP_HEADERS
    value: Authorization=Bearer MARK
  - name: UNHEARD_OF
    value: "PIN"
`
	kubeadmHead = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: InitConfiguration\nlocalAPIEndpoint: {advertiseAddress: 192.0.2.1}\n" +
		"nodeRegistration: {name: cp1, criSocket: 'unix:///kuberefit-none.sock'}\n"
	podSpecInput = `spec:
  initContainers:
  - name: login
    image: login:1
    command: [sh, -c, login MARK]
    env:
    - name: LOGIN
      value: MARK
  containers:
  - name: kube-vip
    image: kube-vip:v1.0.3
    args:
    - manager
    - --peerPass=MARK
    - --password
    - MARK
    env:
    - name: bgp_peerpass
      value: MARK
    - name: bgp_peers
      value: 10.0.0.1:65000:MARK:false
    - name: HTTP_PROXY
      value: http://me:MARK@proxy.example
    - name: pin
      value: "PIN"
    livenessProbe:
      httpGet:
        httpHeaders:
        - name: X-Probe
          value: MARK
    volumeMounts: [{name: kubeconfig, mountPath: /etc/kubernetes/admin.conf}]
  volumes: [{name: kubeconfig, hostPath: {path: /etc/kubernetes/super-admin.conf}}]
`
	podInput        = "apiVersion: v1\nkind: Pod\n" + podSpecInput
	encryptionInput = `apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
- resources: [secrets]
  providers:
  - secretbox:
      keys:
      - name: key
        secret: MARK64
`
	variablesInput = `kube_encrypt_secret_data: true
kube_encrypt_token: MARKMARK
kube_encryption_resources: [secrets, configmaps]
kube_vip_enabled: true
kube_vip_bgp_enabled: true
kube_vip_bgp_peerpass: MARK
kube_vip_bgppeers:
- 10.0.0.1:65000:MARK:false
kubernetes_audit_webhook: true
audit_webhook_server_url: https://audit.example/?api_key=MARK
audit_webhook_server_extra_args:
  proxy-url: http://me:MARK@proxy.example
kube_webhook_token_auth: true
kube_webhook_token_auth_url: https://me:MARK@auth.example
kube_kubeadm_apiserver_extra_args:
  oidc-client-secret: MARK
kube_scheduler_extenders:
- urlPrefix: https://me:MARK@extender.example
  tlsConfig:
    keyData: MARK64
kubeadm_patches:
- target: kube-apiserver
  patch:
    spec:
      containers:
      - name: kube-apiserver
        env:
        - name: LOGIN
          value: MARK
`
)

const pin = "730519846"

var marker64 = base64.StdEncoding.EncodeToString([]byte(marker))

func plant(input string) string {
	return strings.NewReplacer("MARK64", marker64, "MARK", marker, "PIN", pin).Replace(input)
}

// requireNoMarker also looks for the start of one, which a cut or a library's ellipsis leaves, and for Go's spelling of bytes.
func requireNoMarker(t *testing.T, input string, outputs ...any) {
	t.Helper()
	output := fmt.Sprint(outputs...)
	for _, form := range []string{marker[:7], marker64[:9], pin[:7], strings.Trim(fmt.Sprintf("%d", []byte(marker[:7])), "[]")} {
		if at := strings.Index(output, form); at >= 0 {
			t.Fatalf("a secret is shown: ...%s\nThe input was:\n%s", output[max(0, at-200):min(len(output), at+60)], input)
		}
	}
}

// variantsOf returns an input as it is, then with the best-known typos, then with one or two at random.
func variantsOf(input string, count int) []string {
	random := rand.New(rand.NewPCG(11, uint64(len(input))))
	_, again, _ := strings.Cut(input, "\n")
	all := []string{plant(input), plant(input + again), plant(strings.ReplaceAll(input, ": MARK", ": *MARK")), plant(strings.ReplaceAll(input, ": MARK", ": {{ MARK }}"))}
	for range count {
		text := damage(random, input)
		if random.IntN(3) == 0 {
			text = damage(random, text)
		}
		text = plant(text)
		if random.IntN(8) == 0 {
			text = text[:random.IntN(len(text))]
		}
		all = append(all, text)
	}
	return all
}

func damage(random *rand.Rand, text string) string {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	lines := strings.SplitAfter(text, "\n")
	at := random.IntN(len(lines))
	line := lines[at]
	key, value, hasValue := strings.Cut(strings.TrimSuffix(line, "\n"), ": ")
	switch kind := random.IntN(9); {
	case kind < 3 && hasValue && strings.Contains(value, "MARK"): // A password that needs quotes, or a wrong type.
		lines[at] = key + ": " + fmt.Sprintf(pick("*%s", "&%s", "!%s", "!!int %s", "!!binary %s", "{%s}", "{{ %s }}", "[%s]", "[%s", "'%s", `"\%s"`, "@%s", "%%%s", "/%s", "|%s"), value) + "\n"
	case kind < 3 && hasValue:
		lines[at] = key + ": " + pick("1", "true", "[a]", "{a: b}", "", "*a", "&a [*a]", ".inf") + "\n"
	case kind == 3:
		lines[at] = pick(" ", "  ", "    ", "\t") + line
	case kind == 4:
		lines[at] = strings.Replace(line, pick(" ", "  ", "- "), pick("", "\t"), 1)
	case kind == 5:
		lines[at] = strings.ReplaceAll(line, `"`, "")
	default: // One key twice, or a whole item, as after merging two files by hand.
		end := at + 1
		for end < len(lines) && depth(lines[end]) > depth(line) {
			end++
		}
		lines = slices.Insert(lines, end, slices.Clone(lines[at:end])...)
	}
	return strings.Join(lines, "")
}

// depth puts an item of a list between its key and its own fields.
func depth(line string) int {
	rest := strings.TrimLeft(line, " ")
	if strings.HasPrefix(rest, "- ") {
		return len(line) - len(rest) + 1
	}
	return len(line) - len(rest)
}
