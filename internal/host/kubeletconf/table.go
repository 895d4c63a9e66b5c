package kubeletconf

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// kind is how the kubelet reads a flag's value.
type kind int

const (
	text kind = iota
	number
	boolean
	// The kinds from here on add up when a flag is repeated, but for --register-with-taints. Otherwise the last one counts.
	list
	pairs
	thresholds
	gates
	// opaque has a syntax of its own, which is not translated.
	opaque
)

// flagKinds has each flag that overrides a field of the file, with that field, and each other that is a boolean or adds up.
// The tests hold it to the real kubelets.
var flagKinds = map[kind]string{
	text: `address:address authentication-token-webhook-cache-ttl:authentication.webhook.cacheTTL authorization-mode:authorization.mode
		authorization-webhook-cache-authorized-ttl:authorization.webhook.cacheAuthorizedTTL
		authorization-webhook-cache-unauthorized-ttl:authorization.webhook.cacheUnauthorizedTTL
		cgroup-driver:cgroupDriver cgroup-root:cgroupRoot client-ca-file:authentication.x509.clientCAFile cluster-domain:clusterDomain
		container-log-max-size:containerLogMaxSize container-runtime-endpoint:containerRuntimeEndpoint cpu-cfs-quota-period:cpuCFSQuotaPeriod
		cpu-manager-policy:cpuManagerPolicy cpu-manager-reconcile-period:cpuManagerReconcilePeriod
		eviction-pressure-transition-period:evictionPressureTransitionPeriod file-check-frequency:fileCheckFrequency hairpin-mode:hairpinMode
		healthz-bind-address:healthzBindAddress http-check-frequency:httpCheckFrequency image-service-endpoint:imageServiceEndpoint
		kube-api-content-type:contentType kube-reserved-cgroup:kubeReservedCgroup kubelet-cgroups:kubeletCgroups
		log-json-info-buffer-size:logging.options.json.infoBufferSize log-text-info-buffer-size:logging.options.text.infoBufferSize
		logging-format:logging.format manifest-url:staticPodURL memory-manager-policy:memoryManagerPolicy
		minimum-image-ttl-duration:imageMinimumGCAge node-status-update-frequency:nodeStatusUpdateFrequency pod-cidr:podCIDR
		pod-manifest-path:staticPodPath provider-id:providerID reserved-cpus:reservedSystemCPUs resolv-conf:resolvConf
		runtime-request-timeout:runtimeRequestTimeout streaming-connection-idle-timeout:streamingConnectionIdleTimeout
		sync-frequency:syncFrequency system-cgroups:systemCgroups system-reserved-cgroup:systemReservedCgroup tls-cert-file:tlsCertFile
		tls-min-version:tlsMinVersion tls-private-key-file:tlsPrivateKeyFile topology-manager-policy:topologyManagerPolicy
		topology-manager-scope:topologyManagerScope volume-plugin-dir:volumePluginDir volume-stats-agg-period:volumeStatsAggPeriod`,
	number: `container-log-max-files:containerLogMaxFiles event-burst:eventBurst event-qps:eventRecordQPS
		eviction-max-pod-grace-period:evictionMaxPodGracePeriod healthz-port:healthzPort image-gc-high-threshold:imageGCHighThresholdPercent
		image-gc-low-threshold:imageGCLowThresholdPercent iptables-drop-bit:iptablesDropBit iptables-masquerade-bit:iptablesMasqueradeBit
		kube-api-burst:kubeAPIBurst kube-api-qps:kubeAPIQPS max-open-files:maxOpenFiles max-pods:maxPods
		node-status-max-images:nodeStatusMaxImages oom-score-adj:oomScoreAdj pod-max-pids:podPidsLimit pods-per-core:podsPerCore port:port
		read-only-port:readOnlyPort registry-burst:registryBurst registry-qps:registryPullQPS v:logging.verbosity`,
	boolean: `anonymous-auth:authentication.anonymous.enabled authentication-token-webhook:authentication.webhook.enabled
		cgroups-per-qos:cgroupsPerQOS contention-profiling:enableContentionProfiling cpu-cfs-quota:cpuCFSQuota
		enable-controller-attach-detach:enableControllerAttachDetach enable-debugging-handlers:enableDebuggingHandlers
		enable-server:enableServer fail-cgroupv1:failCgroupV1 fail-swap-on:failSwapOn kernel-memcg-notification:kernelMemcgNotification
		local-storage-capacity-isolation:localStorageCapacityIsolation log-json-split-stream:logging.options.json.splitStream
		log-text-split-stream:logging.options.text.splitStream make-iptables-util-chains:makeIPTablesUtilChains
		protect-kernel-defaults:protectKernelDefaults register-node:registerNode rotate-certificates:rotateCertificates
		rotate-server-certificates:serverTLSBootstrap runonce:runOnce seccomp-default:seccompDefault serialize-image-pulls:serializeImagePulls
		add-dir-header alsologtostderr enable-load-reader exit-on-lock-contention experimental-allocatable-ignore-eviction
		experimental-kernel-memcg-notification:kernelMemcgNotification help keep-terminated-pod-volumes log-cadvisor-usage logtostderr one-output
		register-schedulable skip-headers skip-log-headers storage-driver-secure version`,
	list: `allowed-unsafe-sysctls:allowedUnsafeSysctls cluster-dns:clusterDNS enforce-node-allocatable:enforceNodeAllocatable
		tls-cipher-suites:tlsCipherSuites vmodule`,
	pairs: `cpu-manager-policy-options:cpuManagerPolicyOptions eviction-minimum-reclaim:evictionMinimumReclaim
		eviction-soft-grace-period:evictionSoftGracePeriod kube-reserved:kubeReserved qos-reserved:qosReserved system-reserved:systemReserved
		topology-manager-policy-options:topologyManagerPolicyOptions node-labels`,
	thresholds: `eviction-hard:evictionHard eviction-soft:evictionSoft`,
	gates:      `feature-gates:featureGates`,
	opaque:     `manifest-url-header:staticPodURLHeader reserved-memory:reservedMemory register-with-taints:registerWithTaints`,
}

// fact is what is known of a flag. The zero value is a plain one with no field.
type fact struct {
	kind  kind
	field string
}

var facts = func() map[string]fact {
	all := map[string]fact{}
	for kind, entries := range flagKinds {
		for entry := range strings.FieldsSeq(entries) {
			name, field, _ := strings.Cut(entry, ":")
			all[name] = fact{kind, field}
		}
	}
	return all
}()

// Accumulates reports whether the kubelet adds up the values of a flag that is repeated.
func Accumulates(name string) bool {
	name = FlagName(name)
	return facts[name].kind >= list && name != "register-with-taints"
}

// Field returns the dotted field of the file that a flag overrides, or "".
func Field(name string) string { return facts[FlagName(name)].field }

// FlagName spells a flag's name as the kubelet's help does. The kubelet takes underscores too.
func FlagName(name string) string { return strings.ReplaceAll(name, "_", "-") }

// convert returns a flag's values as the file spells them. What does not parse stays text, and is the kubelet's to reject.
func (k kind) convert(values []string) any {
	last := values[len(values)-1]
	items := slices.DeleteFunc(strings.Split(strings.Join(values, ","), ","), func(item string) bool { return item == "" })
	switch k {
	case number:
		if parsed, err := strconv.ParseInt(last, 0, 64); err == nil {
			return float64(parsed)
		}
	case boolean:
		if parsed, err := strconv.ParseBool(last); err == nil {
			return parsed
		}
	case list:
		all := []any{}
		for _, item := range items {
			all = append(all, item)
		}
		return all
	case pairs, thresholds, gates:
		separator, valueKind := cmp.Or(map[kind]string{thresholds: "<"}[k], "="), map[kind]kind{gates: boolean}[k]
		all := map[string]any{}
		for _, item := range items {
			key, value, _ := strings.Cut(item, separator)
			all[strings.TrimSpace(key)] = valueKind.convert([]string{strings.TrimSpace(value)})
		}
		return all
	case opaque:
		return nil
	}
	return last
}
