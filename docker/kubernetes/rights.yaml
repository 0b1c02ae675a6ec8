# It only reads. To cordon and evict, add `patch` on nodes and `create` on pods/eviction.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: graphsvc
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: graphsvc
rules:
  - apiGroups: [""]
    resources: [pods, nodes]
    verbs: [get, list]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: graphsvc
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: graphsvc}
subjects:
  - {kind: ServiceAccount, name: graphsvc}
