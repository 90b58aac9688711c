apiVersion: v1
kind: ServiceAccount
metadata:
  name: etcd
  labels:
    app.kubernetes.io/name: etcd
---
# The replica count is what tells a scale-down from a restart.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: etcd
  labels:
    app.kubernetes.io/name: etcd
rules:
  - apiGroups: [apps]
    resources: [statefulsets]
    resourceNames: [etcd]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: etcd
  labels:
    app.kubernetes.io/name: etcd
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: etcd
subjects:
  - kind: ServiceAccount
    name: etcd
