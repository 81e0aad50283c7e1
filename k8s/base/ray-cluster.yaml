# The long-lived cluster. share-ray-spec/ copies this spec, as an overlay has patched it, into the RayJobs.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: ray
spec:
  rayVersion: "2.61.0"
  authOptions: {mode: token} # KubeRay generates the token, in a Secret named after the cluster
  enableInTreeAutoscaling: true
  autoscalerOptions:
    version: v2
    idleTimeoutSeconds: 600 # a new node must fetch and decode the data again
    envFrom:
      - configMapRef: {name: lowlight-settings}
    resources:
      requests: {cpu: 100m, memory: 512Mi}
      limits: {memory: 1Gi}
    securityContext: &unprivileged
      allowPrivilegeEscalation: false
      capabilities: {drop: [ALL]}
    # Only this container gets the API token; jobs do not.
    volumeMounts:
      - {name: api-token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
  headGroupSpec:
    serviceType: ClusterIP
    rayStartParams:
      num-cpus: "0" # the head runs drivers, and no training
      dashboard-host: 0.0.0.0
      object-store-memory: "500000000"
    template:
      metadata:
        labels: {lowlight/role: ray-head}
        annotations: &stay
          cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
      spec:
        serviceAccountName: ray-head
        automountServiceAccountToken: false
        enableServiceLinks: false
        securityContext: &non-root
          runAsNonRoot: true
          runAsUser: 1000
          runAsGroup: 1000
          fsGroup: 1000
          seccompProfile: {type: RuntimeDefault}
        containers:
          - name: ray-head
            image: lowlight:0.1.0
            envFrom:
              - configMapRef: {name: lowlight-settings}
              - secretRef: {name: s3-credentials}
              - secretRef: {name: mlflow-login}
            # KubeRay makes the head's Service from these.
            ports:
              - {name: gcs-server, containerPort: 6379}
              - {name: dashboard, containerPort: 8265}
            readinessProbe: &ready
              httpGet: &health {path: /api/healthz, port: 52365}
              initialDelaySeconds: 10
              periodSeconds: 5
              timeoutSeconds: 10
              failureThreshold: 12
            livenessProbe: &alive
              httpGet: *health
              initialDelaySeconds: 60
              timeoutSeconds: 10
              failureThreshold: 30
            resources:
              requests: {cpu: "1", memory: 6Gi, ephemeral-storage: 12Gi}
              limits: {cpu: "2", memory: 6Gi}
            securityContext: *unprivileged
            volumeMounts: &mounts
              - {name: shared-memory, mountPath: /dev/shm}
              - {name: cache, mountPath: /home/lowlight/.cache}
              - {name: tmp, mountPath: /tmp}
        volumes:
          - &shared-memory {name: shared-memory, emptyDir: {medium: Memory, sizeLimit: 1Gi}}
          - &cache {name: cache, emptyDir: {}}
          - &tmp {name: tmp, emptyDir: {}}
          - name: api-token
            projected:
              sources:
                - serviceAccountToken: {path: token}
                - configMap: {name: kube-root-ca.crt}
  workerGroupSpecs:
    - groupName: cpu
      minReplicas: 0
      maxReplicas: 2
      rayStartParams:
        object-store-memory: "500000000"
      template:
        metadata:
          labels: {lowlight/role: ray-worker}
          annotations: *stay
        spec:
          serviceAccountName: ray-worker
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext: *non-root
          containers:
            - name: ray-worker
              image: lowlight:0.1.0
              envFrom:
                - configMapRef: {name: lowlight-settings}
                - secretRef: {name: s3-credentials}
              readinessProbe: *ready
              livenessProbe: *alive
              resources:
                requests: {cpu: "2", memory: 6Gi, ephemeral-storage: 12Gi}
                limits: {cpu: "2", memory: 6Gi}
              securityContext: *unprivileged
              volumeMounts: *mounts
          volumes: [*shared-memory, *cache, *tmp]
