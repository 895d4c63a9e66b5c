apiVersion: kubescheduler.config.k8s.io/v1{{if not (.Since 25)}}beta3{{end}}
kind: KubeSchedulerConfiguration
leaderElection: {leaseDuration: 15s, renewDeadline: 10s}
clientConnection: {kubeconfig: /etc/kubernetes/scheduler.conf}
