- op: replace
  path: /spec/workerGroupSpecs/0/groupName
  value: gpu
- op: replace
  path: /spec/workerGroupSpecs/0/maxReplicas
  value: 4
- op: replace
  path: /spec/workerGroupSpecs/0/template/spec/containers/0/resources
  value:
    requests: {cpu: "14", memory: 56Gi, ephemeral-storage: 50Gi, nvidia.com/gpu: 2}
    limits: {cpu: "14", memory: 56Gi, nvidia.com/gpu: 2}
- op: add
  path: /spec/workerGroupSpecs/0/template/spec/tolerations
  value: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
# NCCL passes gradients through shared memory.
- op: replace
  path: /spec/workerGroupSpecs/0/template/spec/volumes/0
  value: {name: shared-memory, emptyDir: {medium: Memory, sizeLimit: 8Gi}}
- op: replace
  path: /spec/headGroupSpec/template/spec/containers/0/resources
  value:
    requests: {cpu: "3", memory: 12Gi, ephemeral-storage: 50Gi}
    limits: {cpu: "4", memory: 12Gi}
# With a cloud role on the service accounts there are no keys.
- op: replace
  path: /spec/headGroupSpec/template/spec/containers/0/envFrom/1
  value: {secretRef: {name: s3-credentials, optional: true}}
- op: replace
  path: /spec/workerGroupSpecs/0/template/spec/containers/0/envFrom/1
  value: {secretRef: {name: s3-credentials, optional: true}}
