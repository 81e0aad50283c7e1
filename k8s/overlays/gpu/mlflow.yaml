apiVersion: apps/v1
kind: Deployment
metadata:
  name: mlflow
spec:
  template:
    spec:
      containers:
        - name: mlflow
          envFrom:
            - configMapRef: {name: lowlight-settings}
            - secretRef: {name: s3-credentials, optional: true}
          env:
            - {name: MLFLOW_WORKERS, value: "4"}
          resources:
            requests: {cpu: "1", memory: 3Gi}
            limits: {memory: 4Gi}
