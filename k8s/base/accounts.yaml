# The first three have fixed names so that a cloud role can be tied to them.
# KubeRay lets the head's account scale clusters.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: ray-head
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: ray-worker
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: mlflow
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: lowlight-pipeline
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: rayjob-submitter
rules:
  - apiGroups: [ray.io]
    resources: [rayjobs]
    verbs: [get, create]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: rayjob-submitter
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: rayjob-submitter
subjects:
  - kind: ServiceAccount
    name: lowlight-pipeline
