# Everything in the cluster, object storage included, with up to two CPU workers.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: lowlight
resources:
  - ../../base
  - s3.yaml
  - network.yaml
configMapGenerator:
  - name: lowlight-settings
    behavior: merge
    literals:
      - AWS_ENDPOINT_URL=http://s3:8333
      - MLFLOW_ARTIFACTS_DESTINATION=s3://mlflow
      - 'LOWLIGHT_NODES=[{"count": 2, "CPU": 2}]' # the worker groups at their largest, which Ray does not tell jobs
transformers:
  - ../../base/share-ray-spec
