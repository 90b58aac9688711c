# These matter only to a pod with an empty disk, and are read when its container starts.
# They stand outside the pod template so that changing them, or replicas, restarts nothing.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "etcd.name" . }}-founding
  {{- include "etcd.namespaceAndLabels" . | nindent 2 }}
data:
  USHER_SIZE: {{ .Values.founders | default (min 3 .Values.replicas) | default 3 | quote }}
  USHER_FOUND: {{ .Values.found | quote }}
