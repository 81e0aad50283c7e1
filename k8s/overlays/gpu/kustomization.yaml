# Up to four workers of two NVIDIA GPUs each, with object storage outside the cluster.
# No bucket is assumed: add MLFLOW_ARTIFACTS_DESTINATION to lowlight-settings (see docs/kubernetes.md).
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: lowlight
resources:
  - ../../base
  - network.yaml
configMapGenerator:
  - name: lowlight-settings
    behavior: merge
    literals:
      - 'LOWLIGHT_NODES=[{"count": 4, "CPU": 14, "GPU": 2}]' # as in ray.yaml: Ray does not tell jobs
patches:
  - path: ray.yaml
    target: {kind: RayCluster}
  - path: mlflow.yaml
transformers:
  - ../../base/share-ray-spec
