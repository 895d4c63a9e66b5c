apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
{{- if not (.Since 31)}}
skipPhases: [addon/coredns]
{{- end}}
localAPIEndpoint:
  advertiseAddress: "{{.Node.IP}}"
  bindPort: 6443
nodeRegistration:
  name: "{{.Node.Name}}"
  criSocket: {{.CRISocket}}
  imagePullPolicy: IfNotPresent
  imagePullSerial: true
{{- if .Node.Worker}}
  taints: []
{{- else}}
  taints:
  - key: node-role.kubernetes.io/control-plane
    effect: NoSchedule
{{- end}}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
clusterName: cluster.local
kubernetesVersion: v{{.From}}
controlPlaneEndpoint: "{{.Node.IP}}:6443"
imageRepository: registry.k8s.io
certificatesDir: /etc/kubernetes/ssl
certificateValidityPeriod: 8760h
caCertificateValidityPeriod: 87600h
encryptionAlgorithm: RSA-2048
networking:
  dnsDomain: cluster.local
  podSubnet: 10.233.64.0/18
  serviceSubnet: 10.233.0.0/18
dns:
  disabled: true
  imageRepository: registry.k8s.io/coredns
  imageTag: {{.Release.Tag "coredns"}}
etcd:
{{- if .HostEtcd}}
  external:
    endpoints:
{{- range .EtcdServices}}
    - https://{{.IP}}:2379
{{- end}}
    caFile: /etc/ssl/etcd/ssl/ca.pem
    certFile: /etc/ssl/etcd/ssl/node-{{.Node.Name}}.pem
    keyFile: /etc/ssl/etcd/ssl/node-{{.Node.Name}}-key.pem
{{- else}}
  local:
    imageRepository: quay.io/coreos
    imageTag: v{{.PinnedEtcd}}
    dataDir: /var/lib/etcd
    serverCertSANs: [etcd.kube-system.svc.cluster.local, etcd.kube-system.svc, etcd.kube-system, etcd]
    peerCertSANs: [etcd.kube-system.svc.cluster.local, etcd.kube-system.svc, etcd.kube-system, etcd]
    extraArgs:
    - {name: metrics, value: basic}
    - {name: election-timeout, value: "5000"}
    - {name: heartbeat-interval, value: "250"}
    - {name: auto-compaction-retention, value: "8"}
    - {name: snapshot-count, value: "100000"}
    - {name: quota-backend-bytes, value: "2147483648"}
    - {name: max-request-bytes, value: "1572864"}
    - {name: log-level, value: info}
{{- end}}
apiServer:
  certSANs:
  - kubernetes
  - kubernetes.default
  - kubernetes.default.svc
  - kubernetes.default.svc.cluster.local
  - 10.233.0.1
  - localhost
  - 127.0.0.1
  - "::1"
{{- range .ControlPlaneNodes}}
  - {{.IP}}
{{- end}}
{{- range .ControlPlaneNodes}}
  - {{.Name}}
{{- end}}
  extraArgs:
  - name: etcd-compaction-interval
    value: "5m0s"
  - name: default-not-ready-toleration-seconds
    value: "300"
  - name: default-unreachable-toleration-seconds
    value: "300"
  - name: anonymous-auth
    value: "True"
  - name: authorization-mode
    value: "Node,RBAC"
  - name: bind-address
    value: "::"
  - name: apiserver-count
    value: "{{.ControlPlanes}}"
  - name: endpoint-reconciler-type
    value: "lease"
  - name: service-node-port-range
    value: "30000-32767"
  - name: service-cluster-ip-range
    value: "10.233.0.0/18"
  - name: kubelet-preferred-address-types
    value: "InternalDNS,InternalIP,Hostname,ExternalDNS,ExternalIP"
  - name: profiling
    value: "False"
  - name: request-timeout
    value: "1m0s"
  - name: enable-aggregator-routing
    value: "False"
  - name: service-account-lookup
    value: "True"
  - name: storage-backend
    value: "etcd3"
  - name: allow-privileged
    value: "true"
  - name: event-ttl
    value: "1h0m0s"
  extraVolumes:
  - {name: usr-share-ca-certificates, hostPath: /usr/share/ca-certificates, mountPath: /usr/share/ca-certificates, readOnly: true}
controllerManager:
  extraArgs:
  - name: node-monitor-grace-period
    value: "40s"
  - name: node-monitor-period
    value: "5s"
  - name: cluster-cidr
    value: "10.233.64.0/18"
  - name: service-cluster-ip-range
    value: "10.233.0.0/18"
  - name: node-cidr-mask-size-ipv4
    value: "24"
  - name: profiling
    value: "False"
  - name: terminated-pod-gc-threshold
    value: "12500"
  - name: bind-address
    value: "::"
  - name: leader-elect-lease-duration
    value: "15s"
  - name: leader-elect-renew-deadline
    value: "10s"
  - name: configure-cloud-routes
    value: "false"
scheduler:
  extraArgs:
  - name: bind-address
    value: "::"
  - name: config
    value: "/etc/kubernetes/kubescheduler-config.yaml"
  - name: profiling
    value: "False"
  extraVolumes:
  - name: kubescheduler-config
    hostPath: /etc/kubernetes/kubescheduler-config.yaml
    mountPath: /etc/kubernetes/kubescheduler-config.yaml
    readOnly: true
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: UpgradeConfiguration
apply:
  kubernetesVersion: v{{.From}}
  allowExperimentalUpgrades: true
  forceUpgrade: true
  certificateRenewal: true
  etcdUpgrade: {{not .HostEtcd}}
  imagePullPolicy: IfNotPresent
  imagePullSerial: true
  skipPhases: [addon/coredns]
node:
  certificateRenewal: true
  etcdUpgrade: {{not .HostEtcd}}
  imagePullPolicy: IfNotPresent
  imagePullSerial: true
  skipPhases: [addon/coredns]
---
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
mode: iptables
hostnameOverride: "{{.Node.Name}}"
clusterCIDR: 10.233.64.0/18
bindAddress: 0.0.0.0
healthzBindAddress: 0.0.0.0:10256
metricsBindAddress: 127.0.0.1:10249
nodePortAddresses: []
portRange:
configSyncPeriod: 15m0s
enableProfiling: False
oomScoreAdj: -999
clientConnection:
  kubeconfig:
  acceptContentTypes:
  contentType: application/vnd.kubernetes.protobuf
  qps: 5
  burst: 10
conntrack: {maxPerCore: 0, min: 131072, tcpCloseWaitTimeout: 1h0m0s, tcpEstablishedTimeout: 24h0m0s}
iptables: {masqueradeAll: False, masqueradeBit: 14, minSyncPeriod: 0s, syncPeriod: 30s}
ipvs:
  scheduler: rr
  strictARP: False
  excludeCIDRs: []
  minSyncPeriod: 0s
  syncPeriod: 30s
  tcpTimeout: 0s
  tcpFinTimeout: 0s
  udpTimeout: 0s
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
clusterDNS: [10.233.0.3]
