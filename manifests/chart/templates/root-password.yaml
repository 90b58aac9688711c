{{- if .Values.auth.rootPassword -}}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "etcd.name" . }}-root
  {{- include "etcd.namespaceAndLabels" . | nindent 2 }}
data:
  {{ .Values.auth.secretKey | quote }}: {{ .Values.auth.rootPassword | b64enc | quote }}
{{- end }}
