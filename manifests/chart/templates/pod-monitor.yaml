{{- if .Values.metrics.podMonitor -}}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "etcd.name" . }}
  {{- include "etcd.namespaceAndLabels" . | nindent 2 }}
    {{- with .Values.metrics.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels: {{- include "etcd.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: etcd-metrics
    - port: usher-metrics
{{- end }}
