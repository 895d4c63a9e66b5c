apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: "{{.Node.IP}}"}
{{- if .Node.Worker}}
nodeRegistration: {taints: []}
{{- end}}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v{{.From}}
controlPlaneEndpoint: "{{.Endpoint}}"
{{- if .IPv6}}
networking: {podSubnet: "fd78::/56", serviceSubnet: "fd79::/112"}
{{- else}}
networking: {podSubnet: 10.244.0.0/16}
{{- end}}
---
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
# The size of the conntrack table is a setting of the whole machine.
conntrack: {maxPerCore: 0}
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
# Nodes share one disk with everything else on the machine.
evictionHard: {memory.available: 100Mi, nodefs.available: 500Mi}
imageGCHighThresholdPercent: 100
