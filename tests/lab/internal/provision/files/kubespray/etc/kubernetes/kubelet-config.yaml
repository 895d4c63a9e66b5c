apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
address: "{{.Node.IP}}"
authentication:
  anonymous: {enabled: false}
  webhook: {enabled: True}
  x509: {clientCAFile: /etc/kubernetes/ssl/ca.crt}
authorization: {mode: Webhook}
cgroupDriver: systemd
clusterDNS: [10.233.0.3]
clusterDomain: cluster.local
containerLogMaxFiles: 5
containerLogMaxSize: 10Mi
{{- if .Since 27}}
containerRuntimeEndpoint: {{.CRISocket}}
maxParallelImagePulls: 1
{{- end}}
{{- if .Since 35}}
failCgroupV1: false
{{- end}}
eventRecordQPS: 50
failSwapOn: True
healthzBindAddress: 127.0.0.1
healthzPort: 10248
kubeReserved: {cpu: 100m, memory: 256Mi, ephemeral-storage: 500Mi, pid: "1000"}
kubeletCgroups: /system.slice/kubelet.service
maxPods: 110
nodeStatusUpdateFrequency: 10s
podPidsLimit: -1
protectKernelDefaults: true
readOnlyPort: 0
resolvConf: /etc/resolv.conf
rotateCertificates: true
shutdownGracePeriod: 60s
shutdownGracePeriodCriticalPods: 20s
staticPodPath: /etc/kubernetes/manifests
systemReserved: {cpu: 500m, memory: 512Mi, ephemeral-storage: 500Mi, pid: "1000"}
# Nodes share one disk with everything else on the machine.
evictionHard: {memory.available: 100Mi, nodefs.available: 500Mi}
imageGCHighThresholdPercent: 100
