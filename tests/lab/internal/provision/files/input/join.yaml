apiVersion: kubeadm.k8s.io/v1beta4
kind: JoinConfiguration
discovery:
  bootstrapToken:
    apiServerEndpoint: "{{.Endpoint}}"
    token: {{.Token}}
    unsafeSkipCAVerification: true
{{- if .IsKubespray}}
caCertPath: /etc/kubernetes/ssl/ca.crt
{{- end}}
{{- if .Node.ControlPlane}}
controlPlane:
  localAPIEndpoint: {advertiseAddress: "{{.Node.IP}}"}
{{- if .Node.Worker}}
nodeRegistration: {taints: []}
{{- end}}
{{- end}}
