{{- if .Values.tls.certManager.issuerRef -}}
{{- $name := include "etcd.name" . -}}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $name }}
  {{- include "etcd.namespaceAndLabels" . | nindent 2 }}
spec:
  secretName: {{ include "etcd.tlsSecret" . }}
  issuerRef: {{- toYaml .Values.tls.certManager.issuerRef | nindent 4 }}
  commonName: {{ $name }}
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Always}
  # Members present this certificate to each other as clients too.
  usages: [digital signature, server auth, client auth]
  dnsNames:
    # A wildcard, so that scaling needs no new certificate.
    - "*.{{ include "etcd.peers" . }}"
    - {{ include "etcd.peers" . }}
    - {{ $name }}.{{ .Release.Namespace }}.svc.{{ .Values.clusterDomain }}
    - {{ $name }}.{{ .Release.Namespace }}.svc
    - {{ $name }}
    - localhost
  # For etcdctl in a member's own pod.
  ipAddresses: [127.0.0.1]
{{- end }}
