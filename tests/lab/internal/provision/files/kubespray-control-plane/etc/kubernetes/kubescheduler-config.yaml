apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
leaderElection: {leaseDuration: 15s, renewDeadline: 10s}
clientConnection: {kubeconfig: /etc/kubernetes/scheduler.conf}
