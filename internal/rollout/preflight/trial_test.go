package preflight

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/internal/desired/overlay"
	"github.com/kuberefit/kuberefit/internal/host/kubeadm"
	"github.com/kuberefit/kuberefit/internal/host/staticpod"
	"github.com/kuberefit/kuberefit/internal/kubetest"
	"github.com/kuberefit/kuberefit/internal/rollout/rehearsal"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

// stage is a node's manifests and certificates, from the real kubeadm. Each pod has dir/extra at /extra.
type stage struct {
	release, dir string
	manifests    staticpod.Set
}

func newStage(t *testing.T, release string) stage {
	kubetest.NeedRoot(t, "")
	dir, err := os.MkdirTemp("", "stage") // Short enough for a socket.
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	s := stage{release: release, dir: dir}
	tool, err := kubeadm.Open(t.Context(), kubetest.Binary(t, "kubeadm", release))
	require.NoError(t, err)
	file, err := config.Parse("test", fmt.Appendf(nil, `
apiVersion: kubeadm.k8s.io/v1beta3
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: 192.0.2.1}
nodeRegistration: {name: cp1, criSocket: "unix:///nonexistent"}
---
apiVersion: kubeadm.k8s.io/v1beta3
kind: ClusterConfiguration
kubernetesVersion: v%s
certificatesDir: %[2]s/pki
etcd: {local: {dataDir: %[2]s/etcd, extraArgs: {logger: zap}}}
apiServer: {extraVolumes: &extra [{name: extra, hostPath: %[2]s/extra, mountPath: /extra}]}
controllerManager: {extraVolumes: *extra}
scheduler: {extraVolumes: *extra}
`, release, s.dir))
	require.NoError(t, err)
	require.NoError(t, os.Mkdir(s.dir+"/extra", 0o700))
	require.NoError(t, tool.RunWith(t.Context(), file, "init", "phase", "certs", "all"))
	for _, name := range []string{"controller-manager", "scheduler"} {
		require.NoError(t, tool.RunWith(t.Context(), file, "init", "phase", "kubeconfig", name, "--kubeconfig-dir", s.dir))
	}
	s.manifests, err = tool.Render(t.Context(), file)
	require.NoError(t, err)
	for name, m := range s.manifests {
		text := strings.ReplaceAll(string(m.Document().Render()), "path: /etc/kubernetes/", "path: "+s.dir+"/")
		s.manifests[name], err = staticpod.Parse(name, []byte(text))
		require.NoError(t, err)
	}
	return s
}

// withFlags returns a component's manifest with these flags in place of their namesakes. One with no value is left out.
func (s stage) withFlags(t *testing.T, component string, flags ...string) *staticpod.Manifest {
	pod, container := s.manifests[component].Pod()
	for _, flag := range flags {
		name, value, _ := strings.Cut(flag, "=")
		container.Command = slices.DeleteFunc(container.Command, func(arg string) bool { return strings.HasPrefix(arg, name+"=") })
		if value != "" {
			container.Command = append(container.Command, flag)
		}
	}
	document := s.manifests[component].Document()
	require.NoError(t, document.Set(pod.Spec, "spec"))
	m, err := staticpod.Parse(component, document.Render())
	require.NoError(t, err)
	return m
}

// trial has a variable named after each flag and file, and one more that is not to blame.
func (s stage) trial(t *testing.T, component, flags string, files map[string]string) trial {
	present, next := s.manifests[component], s.withFlags(t, component, strings.Fields(flags)...)
	changes := append(staticpod.Diff(present, next), config.Change{Path: "--innocent", After: "77h"})
	for i, change := range changes {
		changes[i].Source = strings.TrimPrefix(change.Path, "--")
	}
	var pending []overlay.File
	for name, text := range files {
		pending = append(pending, overlay.File{Path: s.dir + "/extra/" + name, Content: []byte(text), Changes: []config.Change{{Path: "content", Source: name}}})
	}
	result := newTrial(plan.StaticPod{Name: component, Changes: changes}, present, next, pending)
	release := map[bool]string{true: "3.4.16", false: s.release}[component == staticpod.Etcd]
	result.next.Binary = kubetest.Binary(t, component, release)
	if component == staticpod.Etcd { // This one is older than kubeadm's flags.
		result.present.Manifest = nil
	}
	return result
}

const (
	serverConfig    = "apiVersion: apiserver.config.k8s.io/"
	secret          = "c2VzYW1lc2VzYW1lc2VzYW1lc2VzYW1lc2VzYW1lMTI="
	schedulerHeader = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\nclientConnection: {kubeconfig: /etc/kubernetes/scheduler.conf}\n"
	auditFlags      = "--audit-policy-file=/extra/a.yaml --audit-log-path=/extra/audit.log"
	encryptionFlag  = "--encryption-provider-config=/extra/a.yaml"
	webhookFlag     = "--authentication-token-webhook-config-file=/extra/a.yaml"
	admissionFlag   = "--admission-control-config-file=/extra/a.yaml --enable-admission-plugins="
)

func one(text string) map[string]string { return map[string]string{"a.yaml": text} }

func auditFile(rule string) map[string]string {
	return one("apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [" + rule + "]\n")
}

func encryptionFile(provider string) map[string]string {
	return one(serverConfig + "v1\nkind: EncryptionConfiguration\nresources:\n- resources: [secrets]\n  providers:\n  - " + provider + "\n")
}

func webhookFile(server, user string) map[string]string {
	return one("apiVersion: v1\nkind: Config\ncurrent-context: w\ncontexts: [{name: w, context: {cluster: w, user: w}}]\nclusters:\n- name: w\n  cluster: {server: '" + server + "'}\nusers:\n- name: w\n  user:\n    " + user + "\n")
}

func admissionFiles(plugin, settings string) map[string]string {
	return map[string]string{"a.yaml": serverConfig + "v1\nkind: AdmissionConfiguration\nplugins: [{name: " + plugin + ", path: plugin.yaml}]\n", "plugin.yaml": settings}
}

type trialCase struct {
	component, flags string
	files            map[string]string
	// want matches the refusal, and is empty for settings that work.
	want string
}

func trialCases() []trialCase {
	const api, manager, scheduler, etcd = staticpod.APIServer, staticpod.ControllerManager, staticpod.Scheduler, staticpod.Etcd
	const limits = "apiVersion: eventratelimit.admission.k8s.io/v1alpha1\nkind: Configuration\n"
	const security = "apiVersion: pod-security.admission.config.k8s.io/v1\nkind: PodSecurityConfiguration\n"
	const authentication, authorization = serverConfig + "v1beta1\nkind: AuthenticationConfiguration\n", serverConfig + "v1beta1\nkind: AuthorizationConfiguration\n"
	const tracing = serverConfig + "v1beta1\nkind: TracingConfiguration\n"
	return []trialCase{
		{api, auditFlags + " --bind-address=192.0.2.1 --secure-port=443 --oidc-issuer-url=https://issuer.example --oidc-client-id=k", auditFile("{level: Metadata}"), ""},
		{api, auditFlags, auditFile("{level: Metdata}"), `rules\[0\].level: Unsupported value: "Metdata".*a.yaml`},
		{api, "--oidc-issuer-url=http://issuer.example --oidc-client-id=k", nil, `https.*correct oidc-issuer-url$`},
		{api, encryptionFlag, encryptionFile("aescbc: {keys: [{name: k, secret: " + secret + "}]}\n    secretbox: {keys: [{name: k, secret: " + secret + "}]}"), `more than one provider`},
		{scheduler, "--config=/extra/a.yaml", one(schedulerHeader + "leaderElection: {renewDeadline: 2s}"), `renewDeadline \(2s\)`},
		{manager, "--leader-elect-renew-deadline=20s", nil, `leaseDuration must be greater than renewDeadline.*correct leader-elect-renew-deadline$`},
		{manager, "--bind-address=::", nil, ""},
		{scheduler, "--config=/extra/a.yaml", one(schedulerHeader), ""},
		{etcd, "--election-timeout=1000 --heartbeat-interval=500", nil, `at least as 5 times.*election-timeout or heartbeat-interval$`},
		{etcd, "--log-level=warn", nil, ""},

		{api, auditFlags, auditFile("{level: Metadata, verbs: get}"), `verbs`},
		{api, auditFlags, auditFile("{level: None, user: [me]}"), `unknown field rules\[0\].user of its audit policy`},
		{api, "--oidc-ca-file=/extra/ca.pem", nil, `/extra/ca.pem, which is not on the node, at .*correct oidc-ca-file$`},
		{api, "--oidc-ca-file=/etc/passwd", nil, `is on the node but in no volume.*correct oidc-ca-file$`},
		{api, "--oidc-ca-file=/extra", nil, `is a directory`},
		{api, "--oidc-issuer-url=https://issuer.example --oidc-client-id=k --oidc-ca-file=/extra/a.yaml", one("no certificate"), `certificate`},
		{api, "--tls-sni-cert-key=/extra/a.crt,/extra/a.key", nil, `no such file.*not on the node`},
		{manager, "--root-ca-file=/nowhere/ca.crt", nil, `neither on the node.*correct root-ca-file$`},
		{api, "--enable-admission-plugins=NodeRestriction,EventRateLimit", nil, `limits.*correct enable-admission-plugins$`},
		{api, "--enable-admission-plugins=ImagePolicyWebhook", nil, `no config specified.*correct enable-admission-plugins$`},
		{api, "--enable-admission-plugins=Nope", nil, `has no admission plugin Nope.*correct enable-admission-plugins$`},
		{api, admissionFlag + "EventRateLimit", admissionFiles("EventRateLimit", limits), `limits`},
		{api, admissionFlag + "EventRateLimit", admissionFiles("EventRateLimit", limits+"limits: [{type: Server, qps: 1, burst: 1}]"), ""},
		{api, admissionFlag + "EventRateLimit", admissionFiles("EventRateLimit", limits+"limits: [{type: Server, qps: many, burst: 1}]"), `qps`},
		{api, admissionFlag + "PodSecurity", admissionFiles("PodSecurity", security+"defaults: {enforce: strict}"), `enforce.*must be one of`},
		{api, admissionFlag + "PodSecurity", admissionFiles("PodSecurity", security+"default: {enforce: baseline}"), `unknown field "default"`},
		{api, admissionFlag + "PodSecurity", one(serverConfig + "v1\nkind: AdmissionConfiguration\nplugin: []"), `unknown field`},
		{api, "--authentication-config=/extra/a.yaml", one(authentication + "jwt: [{issuer: {url: 'https://issuer.example', audience: k}}]"), `unknown field "jwt\[0\].issuer.audience"`},
		{api, "--authentication-config=/extra/a.yaml", one(authentication + "jwt: [{issuer: {url: 'https://issuer.example', audiences: [k]}, claimMappings: {username: {claim: sub, prefix: ''}}}]"), ""},
		{api, "--authorization-config=/extra/a.yaml", one(authorization + "authorizers: [{type: RBAC, name: rbac}]"), `authorization-config can not be specified`},
		{api, "--authorization-mode= --authorization-config=/extra/a.yaml", one(authorization + "authorizers: [{type: RBAC, name: rbac}]"), ""},
		{api, "--authorization-mode= --authorization-config=/extra/a.yaml", one(authorization + "authorizers: [{type: RBAC, title: rbac}]"), `unknown field "authorizers\[0\].title"`},
		{api, "--authorization-mode=Node,RBCA", nil, `RBCA.*correct authorization-mode$`},
		{api, "--tracing-config-file=/extra/a.yaml", one(tracing + "endpoint: collector.example:4317"), ""},
		{api, "--tracing-config-file=/extra/a.yaml", one(tracing + "samplingRatePerMillion: often"), `samplingRatePerMillion`},
		{api, "--tracing-config-file=/extra/a.yaml", one(tracing + "samplingRate: 1"), `unknown field`},
		{api, encryptionFlag, encryptionFile("aescbc: {keys: [{name: k, secret: " + secret + "}]}"), ""},
		{api, encryptionFlag, encryptionFile("aescbc: {keys: [{name: k, secret: c2VzYW1l}]}"), `secret is not of the expected length`},
		{api, encryptionFlag, encryptionFile("aescbc: {keys: [{name: k, secret: *c2VzYW1l}]}"), `anchor`},
		{api, encryptionFlag, encryptionFile("aescbc: {keys: [{name: k, secret:" + secret + "}]}"), `secret`},
		{api, encryptionFlag, encryptionFile("aescbc: {keys: " + secret + "}"), `keys`},
		{api, webhookFlag, webhookFile("https://webhook.example", "token: sesame"), ""},
		{api, webhookFlag, webhookFile("https://webhook.example", "token: !!int sesame"), `decode`},
		{api, webhookFlag, webhookFile("https://webhook.example", "token: sesame\n- name: w\n  user: {password: sesame}"), `duplicate name`},
		{api, webhookFlag, webhookFile("ht tp://me:sesame@webhook.example/sesame?key=sesame", "token: a"), `.`},
		{api, "--tls-cipher-suites=TLS_NOPE", nil, `TLS_NOPE.*correct tls-cipher-suites$`},
		{api, "--tls-min-version=1.2", nil, `correct tls-min-version$`},
		{manager, "--tls-cipher-suites=TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384", nil, `HTTP/2.*correct tls-cipher-suites$`},
		{api, "--service-node-port-range=32767-30000", nil, `correct service-node-port-range$`},
		{api, "--service-node-port-range=6000-7000 --kubernetes-service-node-port=443", nil, `doesn't contain`},
		{api, "--request-timeout=60", nil, `correct request-timeout$`},
		{api, "--logging-format=json --oidc-issuer-url=http://issuer.example --oidc-client-id=k", nil, `https`},
		{api, "--logging-format=json", nil, ""},
		{manager, "--leader-elect-retry-period=9s", nil, `retryPeriod.*correct leader-elect-retry-period$`},
		{manager, "--leader-elect=false", nil, ""},
		{manager, "--controllers=*,nope", nil, `nope.*correct controllers$`},
		{scheduler, "--config=/extra/a.yaml", one(schedulerHeader + "leaderElection: {leaseDuration: 15}"), `leaseDuration`},
		{scheduler, "--config=/extra/a.yaml", one(schedulerHeader + "leaderElection: {leaseDuration: 5s}"), `leaseDuration.*must be greater`},
		{scheduler, "--config=/extra/a.yaml", one(schedulerHeader + "percentageOfNodes: 5"), `unknown field "percentageOfNodes"`},
		{scheduler, "--config=/extra/a.yaml", one(schedulerHeader + "profiles: [{plugins: {score: {enabled: [{name: Nope}]}}}]"), `"Nope" does not exist`},
		{etcd, "--auto-compaction-retention=soon", nil, `correct auto-compaction-retention$`},
		{etcd, "--log-level=loud", nil, `correct log-level$`},
		{etcd, "--cipher-suites=TLS_NOPE", nil, `correct cipher-suites$`},
	}
}

// TestTheRealComponentsJudgeTheirSettings runs the first cases with older releases too, and all of them under TRIAL_RELEASE.
func TestTheRealComponentsJudgeTheirSettings(t *testing.T) {
	const first = 6
	releases := map[string]int{"1.30.3": first, "1.33.4": first, kubetest.Version: len(trialCases())}
	if only := os.Getenv("TRIAL_RELEASE"); only != "" {
		releases = map[string]int{only: len(trialCases())}
	}
	for release, count := range releases {
		s := newStage(t, release)
		for i, each := range trialCases()[:count] {
			t.Run(fmt.Sprint(release, "/", i), func(t *testing.T) {
				t.Parallel()
				refusals, err := s.trial(t, each.component, each.flags, each.files).run(t.Context())
				t.Log(each.component, each.flags, refusals)
				require.NoError(t, err)
				text := strings.Join(refusals, "\n")
				assert.Regexp(t, cmp.Or(each.want, "^$"), text)
				assert.NotRegexp(t, "sesame|c2VzYW1l", text)
			})
		}
	}
}

func TestATrial(t *testing.T) {
	s := newStage(t, kubetest.Version)
	extra := s.dir + "/extra/"
	onNode := func(t *testing.T, name, text string) {
		require.NoError(t, os.WriteFile(extra+name, []byte(text), 0o600))
		t.Cleanup(func() { _ = os.Remove(extra + name) })
	}

	t.Run("reaches and writes nothing", func(t *testing.T) {
		var calls atomic.Int32
		listen := func(network, address string) net.Addr {
			listener, err := net.Listen(network, address)
			require.NoError(t, err)
			t.Cleanup(func() { _ = listener.Close() })
			go func() {
				for _, err := listener.Accept(); err == nil; _, err = listener.Accept() {
					calls.Add(1)
				}
			}()
			return listener.Addr()
		}
		taken := listen("tcp", "127.0.0.1:0").(*net.TCPAddr)
		listen("unix", extra+"kms.sock")
		onNode(t, "policy.yaml", auditFile("{level: Metadata}")["a.yaml"])
		flags := fmt.Sprintf("%s --etcd-servers=https://%s --secure-port=%d --audit-policy-file=/extra/policy.yaml --audit-log-path=/extra/audit.log", encryptionFlag, taken, taken.Port)
		refusals, err := s.trial(t, staticpod.APIServer, flags, encryptionFile("kms: {apiVersion: v2, name: vault, endpoint: 'unix:///extra/kms.sock', timeout: 300ms}")).run(t.Context())
		require.NoError(t, err)
		assert.Empty(t, refusals)
		assert.Zero(t, calls.Load())
		assert.NoFileExists(t, extra+"audit.log")
		assert.NoFileExists(t, extra+"a.yaml")
	})

	t.Run("refuses nothing that a running component has read", func(t *testing.T) {
		onNode(t, "a.yaml", auditFile("{level: Metdata}")["a.yaml"])
		each := s.trial(t, staticpod.APIServer, auditFlags, nil)
		each.present = each.next
		refusals, _ := each.run(t.Context())
		assert.Len(t, refusals, 1, "the file was edited after the start")
		each.current = true
		refusals, err := each.run(t.Context())
		assert.Empty(t, refusals)
		assert.ErrorContains(t, err, "present settings too")
	})

	t.Run("lets be a field that the node's policy has already", func(t *testing.T) {
		onNode(t, "a.yaml", auditFile("{level: None, user: [me]}")["a.yaml"])
		refusals, err := s.trial(t, staticpod.APIServer, auditFlags, auditFile("{level: None, user: [me]}, {level: Metadata}")).run(t.Context())
		require.NoError(t, err)
		assert.Empty(t, refusals)
	})

	t.Run("follows links as the pod does", func(t *testing.T) {
		require.NoError(t, os.Symlink(s.dir+"/pki/ca.crt", extra+"mounted.pem"))
		require.NoError(t, os.Symlink(s.dir+"/scheduler.conf", extra+"outside.pem"))
		for name, want := range map[string]string{"mounted": "^$", "outside": "no such file"} {
			refusals, err := s.trial(t, staticpod.APIServer, "--client-ca-file=/extra/"+name+".pem", nil).run(t.Context())
			require.NoError(t, err)
			assert.Regexp(t, want, strings.Join(refusals, ""))
		}
	})

	t.Run("needs no binary to miss a file", func(t *testing.T) {
		each := s.trial(t, staticpod.Scheduler, "", nil)
		each.next.Binary, each.next.Files[s.dir+"/scheduler.conf"] = "", nil
		refusals, err := each.run(t.Context())
		require.NoError(t, err)
		assert.Contains(t, strings.Join(refusals, ""), "--kubeconfig names /etc/kubernetes/scheduler.conf, which is not on the node")
	})

	t.Run("tells nothing when it cannot run", func(t *testing.T) {
		for _, flags := range []string{"--bind-address=$(POD_IP)", "--advertise-address=0.0.0.0"} {
			refusals, err := s.trial(t, staticpod.APIServer, flags, nil).run(t.Context())
			assert.Empty(t, refusals)
			assert.Error(t, err, flags)
		}
	})
}

func TestTheRealKubeProxyJudgesItsSettings(t *testing.T) {
	kubetest.NeedRoot(t, "")
	for _, release := range []string{"1.30.3", kubetest.Version} {
		for settings, want := range map[string]string{
			"mode: ipvs":                   "^$",
			"mode: ipsv":                   `Invalid value: "ipsv"`,
			"iptables: {syncPeriod: '45'}": "missing unit",
			"conntrack: {min: many}":       "conntrack.min",
			"featureGates: {Gone: true}":   "Gone",
			"metricsBindAddress: anywhere": "MetricsBindAddress",
		} {
			file, err := config.Parse("test", []byte("apiVersion: kubeproxy.config.k8s.io/v1alpha1\nkind: KubeProxyConfiguration\n"+settings))
			require.NoError(t, err)
			reason, err := rehearsal.Proxy(t.Context(), kubetest.Binary(t, "kube-proxy", release), file[0])
			require.NoError(t, err)
			assert.Regexp(t, want, reason, release)
		}
	}
}

func TestTheVariableBehindAReason(t *testing.T) {
	edits := []edit{
		{Change: config.Change{Path: "--audit-policy-file", After: "/p/policy.yaml", Source: "kubernetes_audit"}},
		{Change: config.Change{Path: "rules", After: `[{"level":"Metdata"}]`, Source: "audit_policy_custom_rules"}, file: "policy.yaml"},
		{Change: config.Change{Path: "--tls-cipher-suites", After: "TLS_A", Source: "tls_cipher_suites"}},
	}
	for reason, want := range map[string]string{
		`loading audit policy file: rules[0].level: Unsupported value: "Metdata": from file /p/policy.yaml`: "correct audit_policy_custom_rules",
		"--audit-policy-file names /p/policy.yaml, which is a directory":                                    "correct kubernetes_audit",
		"a cipher is missing": "correct tls_cipher_suites",
		"no":                  "correct audit_policy_custom_rules or kubernetes_audit or tls_cipher_suites",
	} {
		assert.Equal(t, want, remedy(reason, edits))
	}
}
