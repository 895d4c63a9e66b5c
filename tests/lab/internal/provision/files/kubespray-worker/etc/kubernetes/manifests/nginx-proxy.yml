apiVersion: v1
kind: Pod
metadata:
  name: nginx-proxy
  namespace: kube-system
  labels: {k8s-app: kube-nginx, addonmanager.kubernetes.io/mode: Reconcile}
spec:
  priorityClassName: system-node-critical
  hostNetwork: true
  dnsPolicy: ClusterFirstWithHostNet
  nodeSelector: {kubernetes.io/os: linux}
  volumes:
  - {name: etc-nginx, hostPath: {path: /etc/nginx}}
  containers:
  - name: nginx-proxy
    image: docker.io/library/nginx:1.28.0-alpine
    imagePullPolicy: IfNotPresent
    resources: {requests: {cpu: 25m, memory: 32M}}
    volumeMounts:
    - {name: etc-nginx, mountPath: /etc/nginx, readOnly: true}
