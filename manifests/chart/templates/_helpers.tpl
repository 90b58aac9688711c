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
{{- range $flag := list "name" "data-dir" "initial-cluster" "initial-cluster-state" "initial-advertise-peer-urls" "force-new-cluster" -}}
  {{- if hasKey ($.Values.etcd.flags | default dict) $flag -}}
    {{- fail (printf "etcd.flags.%s cannot be set: etcd-usher decides it for each pod" $flag) -}}
  {{- end -}}
{{- end -}}
{{- end -}}
