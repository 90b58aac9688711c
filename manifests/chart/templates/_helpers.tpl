{{/* 52 characters leave room for the hash in a StatefulSet's revision label. */}}
{{- define "etcd.name" -}}
{{- $name := ternary .Release.Name (printf "%s-etcd" .Release.Name) (contains "etcd" .Release.Name) -}}
{{- .Values.fullnameOverride | default $name | trunc 52 | trimSuffix "-" -}}
{{- end -}}

{{- define "etcd.peers" -}}
{{ include "etcd.name" . }}-peers.{{ .Release.Namespace }}.svc.{{ .Values.clusterDomain }}
{{- end -}}

{{- define "etcd.selector" -}}
app.kubernetes.io/name: etcd
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "etcd.namespaceAndLabels" -}}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "etcd.selector" . | nindent 2 }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
  helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end -}}

{{- define "etcd.tlsSecret" -}}
{{- .Values.tls.secretName | default (printf "%s-tls" (include "etcd.name" .)) -}}
{{- end -}}

{{- define "etcd.snapshotSelector" -}}
app.kubernetes.io/name: etcd-snapshot
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "etcd.podOptions" -}}
{{- range $key, $value := pick .Values "imagePullSecrets" "nodeSelector" "priorityClassName" "tolerations" }}
{{- if $value }}
{{ dict $key $value | toYaml }}
{{- end }}
{{- end }}
{{- end -}}

{{/* These three give a container what it needs to be etcd's client. */}}
{{- define "etcd.clientEnv" -}}
{{- if .Values.auth.enabled }}
- {name: USHER_PASSWORD_FILE, value: /etc/etcd/auth/password}
{{- end }}
{{- if .Values.tls.enabled }}
- {name: ETCDCTL_CERT, value: /etc/etcd/tls/tls.crt}
- {name: ETCDCTL_KEY, value: /etc/etcd/tls/tls.key}
- {name: ETCDCTL_CACERT, value: /etc/etcd/tls/ca.crt}
{{- end }}
{{- end -}}

{{- define "etcd.clientMounts" -}}
{{- if .Values.auth.enabled }}
- {name: auth, mountPath: /etc/etcd/auth, readOnly: true}
{{- end }}
{{- if .Values.tls.enabled }}
- {name: tls, mountPath: /etc/etcd/tls, readOnly: true}
{{- end }}
{{- end -}}

{{- define "etcd.clientVolumes" -}}
{{- if .Values.auth.enabled }}
- name: auth
  secret:
    secretName: {{ .Values.auth.secretName | default (printf "%s-root" (include "etcd.name" .)) | quote }}
    items: [{key: {{ quote .Values.auth.secretKey }}, path: password}]
{{- end }}
{{- if .Values.tls.enabled }}
- name: tls
  secret: {secretName: {{ include "etcd.tlsSecret" . | quote }}}
{{- end }}
{{- end -}}

{{/* Helm would print a large number with an exponent, and the kubelet would expand $(NAME). */}}
{{- define "etcd.flagValue" -}}
{{- ternary (toString .) (toJson .) (kindIs "string" .) | replace "$" "$$" -}}
{{- end -}}

{{/* Rules that span several values, and so read badly as schema errors. */}}
{{- define "etcd.validate" -}}
{{- with .Values.tls -}}
  {{- if and .enabled (eq (empty .secretName) (empty .certManager.issuerRef)) -}}
    {{- fail "tls.enabled needs exactly one of tls.secretName and tls.certManager.issuerRef" -}}
  {{- end -}}
  {{- if and (not .enabled) (or .secretName .peerSecretName .certManager.issuerRef) -}}
    {{- fail "a certificate is given, but tls.enabled is false" -}}
  {{- end -}}
{{- end -}}
{{- with .Values.auth -}}
  {{- if and .enabled (eq (empty .rootPassword) (empty .secretName)) -}}
    {{- fail "auth.enabled needs exactly one of auth.rootPassword and auth.secretName" -}}
  {{- end -}}
  {{- if and (not .enabled) (or .rootPassword .secretName) -}}
    {{- fail "a root password is given, but auth.enabled is false" -}}
  {{- end -}}
{{- end -}}
{{- if and .Values.snapshot.enabled (empty .Values.snapshot.volume) -}}
  {{- fail "snapshot.enabled needs snapshot.volume" -}}
{{- end -}}
{{- if and .Values.restore.enabled (empty .Values.restore.volume) (empty .Values.snapshot.volume) -}}
  {{- fail "restore.enabled needs restore.volume or snapshot.volume" -}}
{{- end -}}
{{- if and (or .Values.metrics.podMonitor .Values.metrics.alerts) (not .Values.metrics.enabled) -}}
  {{- fail "metrics.podMonitor and metrics.alerts need metrics.enabled" -}}
{{- end -}}
{{- range $flag := list "name" "data-dir" "initial-cluster" "initial-cluster-state" "initial-advertise-peer-urls" "force-new-cluster" -}}
  {{- if hasKey ($.Values.etcd.flags | default dict) $flag -}}
    {{- fail (printf "etcd.flags.%s cannot be set: etcd-usher decides it for each pod" $flag) -}}
  {{- end -}}
{{- end -}}
{{- end -}}
