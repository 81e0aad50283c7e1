apiVersion: v1
kind: Service
metadata:
  name: mlflow
spec:
  selector: {lowlight/role: mlflow}
  ports: [{name: http, port: 5000}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: mlflow
spec:
  selector:
    matchLabels: {lowlight/role: mlflow}
  template:
    metadata:
      labels: {lowlight/role: mlflow}
    spec:
      serviceAccountName: mlflow
      automountServiceAccountToken: false
      enableServiceLinks: false # or the Service sets MLFLOW_PORT, which MLflow reads, to an address
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: mlflow
          image: lowlight:0.1.0
          command:
            - mlflow
            - server
            - --host=0.0.0.0
            - --port=5000
            - --app-name=basic-auth
            - --backend-store-uri=postgresql+psycopg2://mlflow@postgres:5432/mlflow
            # MLflow answers 403 to any other Host. The last two are for `kubectl port-forward`.
            - --allowed-hosts=mlflow:5000,mlflow.lowlight:5000,mlflow.lowlight.svc:5000,mlflow.lowlight.svc.cluster.local:5000,localhost:*,127.0.0.1:*
          envFrom:
            - configMapRef: {name: lowlight-settings}
            - secretRef: {name: s3-credentials}
          env:
            # Named here so that the pod does not start without it, and keep artifacts on its own disk.
            - name: MLFLOW_ARTIFACTS_DESTINATION
              valueFrom: {configMapKeyRef: {name: lowlight-settings, key: MLFLOW_ARTIFACTS_DESTINATION}}
            - {name: MLFLOW_WORKERS, value: "1"}
            - {name: MLFLOW_SERVER_ENABLE_JOB_EXECUTION, value: "false"}
            - {name: MLFLOW_AUTH_CONFIG_PATH, value: /etc/mlflow/mlflow-auth.ini}
            - name: MLFLOW_AUTH_ADMIN_USERNAME
              valueFrom: {secretKeyRef: {name: mlflow-login, key: MLFLOW_TRACKING_USERNAME}}
            - name: MLFLOW_AUTH_ADMIN_PASSWORD
              valueFrom: {secretKeyRef: {name: mlflow-login, key: MLFLOW_TRACKING_PASSWORD}}
            - name: MLFLOW_FLASK_SERVER_SECRET_KEY
              valueFrom: {secretKeyRef: {name: mlflow-server, key: MLFLOW_FLASK_SERVER_SECRET_KEY}}
            - name: MLFLOW_CRYPTO_KEK_PASSPHRASE
              valueFrom: {secretKeyRef: {name: mlflow-server, key: MLFLOW_CRYPTO_KEK_PASSPHRASE}}
            - name: PGPASSWORD
              valueFrom: {secretKeyRef: {name: postgres, key: POSTGRES_PASSWORD}}
          ports: [{name: http, containerPort: 5000}]
          startupProbe:
            httpGet: &health {path: /health, port: 5000}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 120
          readinessProbe: {httpGet: *health, timeoutSeconds: 10}
          livenessProbe: {httpGet: *health, timeoutSeconds: 10, failureThreshold: 12}
          resources:
            requests: {cpu: 250m, memory: 1Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: auth, mountPath: /etc/mlflow, readOnly: true}
            - {name: home, mountPath: /home/lowlight}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: auth, configMap: {name: mlflow-auth}}
        - {name: home, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
