apiVersion: v1
kind: Service
metadata:
  name: s3
spec:
  selector: {lowlight/role: s3}
  ports: [{name: s3, port: 8333}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: s3
spec:
  serviceName: s3
  selector:
    matchLabels: {lowlight/role: s3}
  template:
    metadata:
      labels: {lowlight/role: s3}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: s3
          image: chrislusf/seaweedfs:4.18
          command:
            - weed
            - server
            - -dir=/data
            # The master, volume and filer ports ask for no key, so they stay inside the pod.
            - -ip=127.0.0.1
            - -ip.bind=127.0.0.1
            - -s3
            - -s3.ip.bind=0.0.0.0
            - -s3.port=8333
            - -s3.port.iceberg=0
            - -master.telemetry=false
            # Volumes take space only as they fill, so the disk is the one limit.
            - -master.volumeSizeLimitMB=1024
            - -volume.max=1000
          # Named one by one so that the pod does not start without them: SeaweedFS would let anyone in.
          env:
            - name: AWS_ACCESS_KEY_ID
              valueFrom: {secretKeyRef: {name: s3-credentials, key: AWS_ACCESS_KEY_ID}}
            - name: AWS_SECRET_ACCESS_KEY
              valueFrom: {secretKeyRef: {name: s3-credentials, key: AWS_SECRET_ACCESS_KEY}}
          ports: [{name: s3, containerPort: 8333}]
          # The pod is not ready until this has made the buckets.
          lifecycle:
            postStart:
              exec:
                command:
                  - sh
                  - -c
                  - |
                    ask() { echo "$*" | timeout 30 weed shell -master=127.0.0.1:9333; }
                    for bucket in dvc mlflow; do
                      until ask s3.bucket.list | grep -qw "$bucket"; do
                        ask s3.bucket.create -name "$bucket" || sleep 1
                      done
                    done
          readinessProbe:
            httpGet: &health {path: /healthz, port: 8333}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe: {httpGet: *health, timeoutSeconds: 10, failureThreshold: 30}
          resources:
            requests: {cpu: 100m, memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 50Gi}
