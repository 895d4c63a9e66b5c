apiVersion: v1
kind: ServiceAccount
metadata: {name: network, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: network}
rules: [{apiGroups: [""], resources: [nodes], verbs: [watch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: network}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: network}
subjects: [{kind: ServiceAccount, name: network, namespace: kube-system}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: network, namespace: kube-system}
spec:
  selector: {matchLabels: {k8s-app: network}}
  template:
    metadata: {labels: {k8s-app: network}}
    spec:
      serviceAccountName: network
      priorityClassName: system-node-critical
      hostNetwork: true
      tolerations: [{operator: Exists}]
      volumes: [{name: cni, hostPath: {path: /etc/cni/net.d, type: DirectoryOrCreate}}]
      containers:
      - name: network
        image: registry.lab.test/network:1
        env: [{name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
        securityContext: {privileged: true}
        volumeMounts: [{name: cni, mountPath: /etc/cni/net.d}]
