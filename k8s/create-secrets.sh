#!/usr/bin/env bash
# Creates the namespace and its Secrets, with random values. A Secret that exists is kept, since the
# database and MLflow remember the first password. Values reach kubectl on standard input, not as arguments.
set -euo pipefail

if [[ $# -ne 1 || ! $1 =~ ^(cpu-small|gpu)$ ]]; then
    echo "Usage: $0 cpu-small|gpu" >&2
    exit 2
fi

# create NAME KEY[=VALUE]...
create() {
    local name=$1 existing key lines=""
    shift
    existing=$(kubectl --namespace lowlight get secret "$name" --ignore-not-found --output name)
    if [[ $existing ]]; then
        echo "$existing kept"
        return
    fi
    for key; do
        [[ $key == *=* ]] || key+="=$(od -An -N20 -tx1 /dev/urandom | tr -d ' \n')"
        lines+=$key$'\n'
    done
    printf %s "$lines" | kubectl --namespace lowlight create secret generic "$name" --from-env-file /dev/stdin
}

kubectl apply --filename "$(dirname "$0")/base/namespace.yaml"
create postgres POSTGRES_PASSWORD
create mlflow-server MLFLOW_FLASK_SERVER_SECRET_KEY MLFLOW_CRYPTO_KEK_PASSPHRASE
create mlflow-login MLFLOW_TRACKING_USERNAME=lowlight MLFLOW_TRACKING_PASSWORD
if [[ $1 == cpu-small ]]; then
    create s3-credentials AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY
fi
