# For clients: only members that can serve.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "etcd.name" . }}
  {{- include "etcd.namespaceAndLabels" . | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "etcd.selector" . | nindent 4 }}
  ports:
    - name: client
      port: 2379
---
# For members, which must find each other before any of them can be Ready.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "etcd.name" . }}-peers
  {{- include "etcd.namespaceAndLabels" . | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "etcd.selector" . | nindent 4 }}
  ports:
    - name: client
      port: 2379
    - name: peer
      port: 2380
