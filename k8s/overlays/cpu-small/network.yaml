apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: s3
spec:
  podSelector: {matchLabels: {lowlight/role: s3}}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchExpressions:
              - {key: lowlight/role, operator: In, values: [ray-head, ray-worker, mlflow]}
        - podSelector: {matchLabels: {lowlight/client: "true"}}
      ports: [{port: 8333}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: object-storage
spec:
  podSelector:
    matchExpressions:
      - {key: lowlight/role, operator: In, values: [ray-head, ray-worker, mlflow]}
  policyTypes: [Egress]
  egress:
    - to: [{podSelector: {matchLabels: {lowlight/role: s3}}}]
      ports: [{port: 8333}]
