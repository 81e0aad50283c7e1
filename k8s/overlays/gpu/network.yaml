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
    - ports: [{port: 443}] # S3, and STS for a role
    - to: [{ipBlock: {cidr: 169.254.170.23/32}}] # EKS Pod Identity
      ports: [{port: 80}]
