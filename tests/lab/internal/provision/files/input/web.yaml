apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: default}
spec:
  replicas: 3
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      terminationGracePeriodSeconds: 2
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
{{- if .Since 26}}
        whenUnsatisfiable: DoNotSchedule
        nodeTaintsPolicy: Honor
{{- else}}
        whenUnsatisfiable: ScheduleAnyway
{{- end}}
        labelSelector: {matchLabels: {app: web}}
      containers:
      - name: web
        image: registry.lab.test/web:1
        readinessProbe: {httpGet: {port: 8080}, periodSeconds: 1, timeoutSeconds: 5}
---
apiVersion: v1
kind: Service
metadata: {name: web, namespace: default}
spec:
  selector: {app: web}
  ports: [{port: 80, targetPort: 8080}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web, namespace: default}
spec:
  minAvailable: 2
  selector: {matchLabels: {app: web}}
