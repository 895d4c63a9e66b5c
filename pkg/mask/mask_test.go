package mask

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

var hex64 = strings.Repeat("0123abcd", 8)

// unmark takes a text whose secret parts are between « and ».
func unmark(marked string) (text, masked string) {
	return strings.NewReplacer("«", "", "»", "").Replace(marked), regexp.MustCompile(`«[^»]*»`).ReplaceAllLiteralString(marked, Hidden)
}

func TestSecretsAreHidden(t *testing.T) {
	for _, marked := range []string{
		"kubeadm join cp:6443 --token abcdef.«0123456789abcdef» \\\n\t--discovery-token-ca-cert-hash sha256:" + hex64,
		"[bootstrap-token] Using token: abcdef.«0123456789abcdef».",
		"[upload-certs] Using certificate key:\n«" + hex64 + "»\n",
		"--control-plane --certificate-key «" + hex64 + "»",
		"kind: InitConfiguration\ncertificateKey: «" + hex64 + "»\nnodeRegistration: {}\n",
		"-----BEGIN RSA PRIVATE KEY-----«\nMIIEow\nAB+/c=\n»-----END RSA PRIVATE KEY-----\nnext",
		"cut off: -----BEGIN PRIVATE KEY-----«\nMIIEow\nABC»",
		"kubeadm failed:\n«MIIEow\nAB+/c=\n»-----END EC PRIVATE KEY-----",
		"  user:\n    client-certificate-data: LS0t\n    client-key-data: «LS0tLS1CRUdJTg==»\n",
		"users:\n- token: «a b c»\n  name: admin",
		"-  password: «old»\n+  password: «new»\n   user: me",
		"  password: «|»\n    «first»\n\n    «second»\n  user: me",
		"  - name: key1\n    secret: «/k3Jd9/aLq0Zx7Pw2Rt5Yb8Nc1Vm4Hs6»\n",
		"    oidc-client-secret: «hunter2»",
		"  - name: oidc-client-secret\n    value: «hunter2»\n  - name: v\n    value: \"2\"",
		"    - name: bgp_peerpass\n-     value: «old»\n+     value: «new»\n    - name: port\n      value: \"6443\"",
		"    - name: bgp_peers\n      value: «10.0.0.1:65000:hunter2:false»",
		"- value: «hunter2»\n  name: bgp_peerpass",
		"- {name: bgp_peerpass, value: «hunter2»}",
		"{user: me, password: «hunter2»}",
		`[{"name":"bgp_peerpass","value":"«hun\"ter»"},{"name":"port","value":"6443"}]`,
		`{"token": "«hunter2»", "user": "me"}`,
		"bgp_peerpass=«hunter2» AWS_SECRET_ACCESS_KEY=«abc» port=6443",
		"etcdctl --password=«hun,ter2» --user=root",
		`run --client-secret="«two words»" --v=2`,
		`["--token=«hunter2»", "--v=2"]`,
		"    - --oidc-client-secret=«two words»\n    - --v=2",
		"GET https://«me:p@ss:word»@mirror.example/kubeadm: 401",
		"https://mirror.example/kubeadm?«sig=hunter2&arch=amd64»",
		`Get "https://«hunter2»@mirror.example/k?«api_key=abc»": EOF`,
		`parse "http://«me:hun ter/2»@proxy:3128": invalid port "«:hun ter»" after host`,
		"https_proxy=«me:hun/ter2»@proxy DB_PASS=«hunter2» PRIVATE_KEY=«hunter2»",
		"through «me:hunter2»@proxy:3128",
		"password: «/hunter2»",
		"curl -H 'Authorization: Basic «aHVudGVyMg==»' -H 'X-Auth: Bearer «hunter2»'",
		"yaml: unknown anchor '«hunter2»' referenced",
		"cannot unmarshal !!str `«hunter2»` into int",
		`error converting: duplicate name "admin" in list: «[{admin {[] [104 117] hunter2}}]»`,
		`error: certificateKey: Invalid value: "«hunter2»": not hex`,
		"Authorization: Bearer «eyJhbGc.eyJzdWI.c2ln-bmF0»",
	} {
		text, want := unmark(marked)
		assert.Equal(t, want, Text(text))
	}
}

func TestOrdinaryTextSurvives(t *testing.T) {
	for _, text := range []string{
		hex64 + "  kubeadm",
		"registry.example:5000/kube-apiserver@sha256:" + hex64,
		"https://registry.example:5000/etcd@sha256:" + hex64,
		"    - --enable-bootstrap-token-auth=true\n    - --token-auth-file=/etc/kubernetes/tokens/known_tokens.csv",
		"--authentication-token-webhook-cache-ttl=2m --use-token=false --token=/var/run/secrets/token",
		"--skip-phases=bootstrap-token,addon/coredns",
		"skipPhases:\n- bootstrap-token\n",
		"bootstrap-token: the phase failed",
		"- name: enable-bootstrap-token-auth\n  value: \"true\"",
		"- name: port\n  value: \"6443\"\n- name: bgp_peerpass\n  valueFrom: {}",
		"automountServiceAccountToken: false\nsecret:\n  secretName: etcd-certs\n",
		"could not create a token: connection refused",
		"master.kubernetescloud1.example.com",
		"example.com/secret=high:NoSchedule",
		"-----BEGIN CERTIFICATE-----\nMIIEow\n-----END CERTIFICATE-----\n",
		"kube-proxy: registry.example/kube-proxy:v1.34.3@sha256:" + hex64,
		"restart kube-apiserver on worker.productioneurope: --token-auth-file changed",
		"env.bgp_peerpass: ******** -> ******** [kube_vip_bgp_peerpass]",
		"exempt: oidc:alice@example.com",
	} {
		assert.Equal(t, text, Text(text))
	}
}

func TestKnownSecrets(t *testing.T) {
	secrets := []string{"", "prod", "prod-key", "two\nlines\n"}
	assert.Equal(t, `******** "********" =********. prod-1 /srv/prod prod.example`, Text(`prod-key "two\nlines" =prod. prod-1 /srv/prod prod.example`, secrets...))
	assert.Equal(t, "-p******** ********-1", Everywhere("-pprod-key prod-1", secrets...))
}

func TestValue(t *testing.T) {
	const env = "spec.containers.kube-vip.env."
	for path, values := range map[string][]string{
		env + "ANYTHING":                           {"«hunter2»", "«/hunter2»", `«{"a":"hunter2"}»`, "true", "/etc/cloud.conf"},
		env + "bgp_peers":                          {"«10.0.0.1:65000:hunter2:false»"},
		env + "vip_token":                          {"«hunter2»"},
		env + "vip_interface":                      {"eth0"},
		env + "A.valueFrom.fieldRef.fieldPath":     {"status.podIP"},
		"apiServer.extraEnvs.GOMAXPROCS":           {"4"},
		"apiServer.extraEnvs.NO_PROXY":             {"10.0.0.0/8,.svc"},
		"apiServer.extraEnvs.https_proxy":          {"«me:p w»@proxy", "http://«me:p@w»@proxy:3128", "http://proxy:3128"},
		"livenessProbe.httpGet.httpHeaders.X-Auth": {"«hunter2»"},
		"users.a.b.user.exec.args":                 {`«["hunter2"]»`},
		"users.a.user.client-key":                  {"/etc/kubernetes/pki/a.key", "«LS0tLS1CRUdJTg==»"},
		"clusters.a.cluster.server":                {"https://audit.example/v1/events?«api_key=hunter2»", "https://audit.example/in/«0123456789abcdefghijklmn»"},
		"apiServer.extraArgs.authorization-mode":   {"Node,RBAC"},
		"command.--oidc-issuer-url":                {"https://login.example/0123456789abcdefghijklmn/v2.0"},
		"command.--requestheader-username-headers": {"X-Remote-User"},
		"nodeRegistration.taints":                  {`[{"effect":"NoSchedule","key":"pool","value":"worker.productioneurope"}]`},
		"metadata.labels.env":                      {"production"},
		"contexts.a.context.user":                  {"admin"},
		"spec.containers.a.args":                   {`["manager","/etc/a.conf","--level","Debug9","«hunter2»"]`},
		"bootstrapTokens":                          {`«[{"token":"hunter2"}]»`},
		"extenders":                                {`[{"tlsConfig":{"keyData":"«hunter2»"},"urlPrefix":"https://«a:b»@x/","weight":1}]`},
		"resources":                                {`[{"providers":[{"aescbc":{"keys":[{"name":"key1","secret":"«hunter2»"}]}}]}]`},
		"spec.initContainers": {
			`[{"args":["--password","«hunter2»","--v","2","--api-key=«a b»"],"command":["sh","-c","«login hunter2»"],"env":[{"name":"A","value":"«1»"},"«B=2»"],"name":"a"}]`,
		},
	} {
		for _, marked := range values {
			text, want := unmark(marked)
			assert.Equal(t, want, Value(path, text), path)
		}
	}
	assert.Equal(t, "env.TOKEN="+Hidden, Name("env.TOKEN=hunter2"))
}

func TestFindLeavesOutWhatIsOnlyUnknown(t *testing.T) {
	assert.ElementsMatch(t, []string{"first", "me:second", "third", "12345678"}, Find(map[string]any{
		"kube_encrypt_token": "first", "https_proxy": "me:second@proxy", "args": []any{"--token", "third", "-v", "five"}, "bgp_peerpass": 12345678,
		"env": []any{map[string]any{"name": "ZONE", "value": "europe"}}, "password": "a",
	}))
}
