{{- if .Values.networkPolicy.enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "etcd.name" . }}
  {{- include "etcd.namespaceAndLabels" . | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "etcd.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 2379}, {port: 2380}]
      from:
        - podSelector:
            matchLabels: {{- include "etcd.selector" . | nindent 14 }}
    {{- if .Values.snapshot.enabled }}
    - ports: [{port: 2379}]
      from:
        - podSelector:
            matchLabels: {{- include "etcd.snapshotSelector" . | nindent 14 }}
    {{- end }}
    {{- /* An empty "from" would admit everybody. */}}
    {{- with .Values.networkPolicy.clients }}
    - ports: [{port: 2379}]
      from: {{- toYaml . | nindent 8 }}
    {{- end }}
    {{- if and .Values.metrics.enabled .Values.networkPolicy.scrapers }}
    - ports: [{port: etcd-metrics}, {port: usher-metrics}]
      from: {{- toYaml .Values.networkPolicy.scrapers | nindent 8 }}
    {{- end }}
    {{- with .Values.networkPolicy.extraIngress }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}
