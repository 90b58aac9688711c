apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: etcd
  labels:
    app.kubernetes.io/name: etcd
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: etcd
