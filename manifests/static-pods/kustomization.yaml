# The anchors and their template. genesis.yaml is not applied: it is copied to the first node.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: kube-system
resources:
  - anchor.yaml
configMapGenerator:
  - name: etcd-template
    files: [etcd.yaml]
    # The running anchors see a new template, and take turns with it.
    options: {disableNameSuffixHash: true}
