package mask

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

var hex64 = strings.Repeat("0123abcd", 8)

func TestSecretsAreHidden(t *testing.T) {
	// The secret part of each text is between « and ».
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
		"GET https://me:«p@ss:word»@mirror.example/kubeadm: 401",
		"https://mirror.example/kubeadm?access_token=«hunter2»&arch=amd64",
		"Authorization: Bearer «eyJhbGc.eyJzdWI.c2ln-bmF0»",
	} {
		text := strings.NewReplacer("«", "", "»", "").Replace(marked)
		want := marked
		for strings.Contains(want, "«") {
			before, rest, _ := strings.Cut(want, "«")
			_, after, _ := strings.Cut(rest, "»")
			want = before + Hidden + after
		}
		assert.Equal(t, want, New().Text(text))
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
		"ssh://git@example.com:22/repo",
	} {
		assert.Equal(t, text, New().Text(text))
	}
}

func TestLiterals(t *testing.T) {
	masker := New("", "abc", "abcdef", "two\nlines\n")
	assert.Equal(t, `******** ******** "********"`, masker.Text(`abcdef abc "two\nlines"`))
}
