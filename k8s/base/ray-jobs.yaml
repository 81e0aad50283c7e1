# Templates: they stay suspended, and a run is a copy with a working_dir. share-ray-spec/ adds rayClusterSpec.
apiVersion: v1
kind: List
items:
  - apiVersion: ray.io/v1
    kind: RayJob
    metadata:
      name: train
    spec:
      entrypoint: python -m pipeline train --register
      <<: &job
        suspend: true
        backoffLimit: 3 # each retry has a new cluster, and resumes from object storage
        shutdownAfterJobFinishes: true
        submissionMode: K8sJobMode
        # KubeRay's own submitter pod would not pass the restricted level.
        submitterPodTemplate:
          metadata:
            labels: {lowlight/role: ray-submitter}
            annotations:
              cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
          spec:
            restartPolicy: Never
            automountServiceAccountToken: false
            enableServiceLinks: false
            securityContext:
              runAsNonRoot: true
              runAsUser: 1000
              runAsGroup: 1000
              seccompProfile: {type: RuntimeDefault}
            containers:
              - name: ray-job-submitter
                image: lowlight:0.1.0
                resources:
                  requests: {cpu: 100m, memory: 256Mi}
                  limits: {memory: 1Gi}
                securityContext:
                  allowPrivilegeEscalation: false
                  capabilities: {drop: [ALL]}
  - apiVersion: ray.io/v1
    kind: RayJob
    metadata:
      name: tune
    spec:
      entrypoint: python -m pipeline tune beta
      <<: *job
