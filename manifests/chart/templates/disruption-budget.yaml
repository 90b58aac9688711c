{{- if .Values.podDisruptionBudget.enabled -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "etcd.name" . }}
  {{- include "etcd.namespaceAndLabels" . | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "etcd.selector" . | nindent 6 }}
{{- end }}
