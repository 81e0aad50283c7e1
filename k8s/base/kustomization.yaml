# Apply an overlay, not this folder: the overlay says where artifacts go, and gives the RayJobs their cluster.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: lowlight
resources:
  - namespace.yaml
  - accounts.yaml
  - network.yaml
  - postgres.yaml
  - mlflow.yaml
  - ray-cluster.yaml
  - ray-jobs.yaml
configMapGenerator:
  - name: lowlight-settings
    options:
      disableNameSuffixHash: true # Kubeflow's pods ask for it by name
    literals:
      - MLFLOW_TRACKING_URI=http://mlflow:5000
      - AWS_DEFAULT_REGION=us-east-1
      - AWS_EC2_METADATA_DISABLED=true
      - DVC_NO_ANALYTICS=1
      - MLFLOW_DISABLE_TELEMETRY=true
      - MLFLOW_MODEL_CATALOG_URI=
      - ORT_DISABLE_TELEMETRY=1
      - RAY_USAGE_STATS_ENABLED=0
      - "RAY_USAGE_STATS_REPORT_URL=disabled:" # or Ray reports that it is not reporting
  - name: mlflow-auth
    files:
      - mlflow-auth.ini
