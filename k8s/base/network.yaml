apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: deny-ingress
spec:
  podSelector: {}
  policyTypes: [Ingress]
---
# Our own pods may look up names, and reach only what the policies below add.
# Other pods in the namespace, such as Kubeflow's, keep their egress.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: dns-only
spec:
  podSelector:
    matchExpressions:
      - {key: lowlight/role, operator: Exists}
  policyTypes: [Egress]
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
---
# Ray and PyTorch choose their ports at random.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: ray
spec:
  podSelector: &ray
    matchExpressions:
      - {key: lowlight/role, operator: In, values: [ray-head, ray-worker]}
  policyTypes: [Ingress, Egress]
  ingress:
    - from: [{podSelector: *ray}]
  egress:
    - to: [{podSelector: *ray}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: ray-head
spec:
  podSelector: {matchLabels: {lowlight/role: ray-head}}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector: {matchLabels: {lowlight/role: ray-submitter}}
        - podSelector: {matchLabels: {lowlight/client: "true"}}
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kuberay}}
          podSelector: {matchLabels: {app.kubernetes.io/component: kuberay-operator}}
      ports: [{port: 8265}]
  egress:
    - to: [{podSelector: {matchLabels: {lowlight/role: mlflow}}}]
      ports: [{port: 5000}]
    # The autoscaler calls the API server, which no selector can name. These are its usual ports.
    - ports: [{port: 443}, {port: 6443}, {port: 8443}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: ray-submitter
spec:
  podSelector: {matchLabels: {lowlight/role: ray-submitter}}
  policyTypes: [Egress]
  egress:
    - to: [{podSelector: {matchLabels: {lowlight/role: ray-head}}}]
      ports: [{port: 8265}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: mlflow
spec:
  podSelector: {matchLabels: {lowlight/role: mlflow}}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector: {matchLabels: {lowlight/role: ray-head}}
        - podSelector: {matchLabels: {lowlight/client: "true"}}
      ports: [{port: 5000}]
  egress:
    - to: [{podSelector: {matchLabels: {lowlight/role: postgres}}}]
      ports: [{port: 5432}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: postgres
spec:
  podSelector: {matchLabels: {lowlight/role: postgres}}
  policyTypes: [Ingress]
  ingress:
    - from: [{podSelector: {matchLabels: {lowlight/role: mlflow}}}]
      ports: [{port: 5432}]
