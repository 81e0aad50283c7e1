"""Files that stand for what dvc.yaml cannot list: installed code, the data's source, a variant, MLflow's address."""

import hashlib
import os
from dataclasses import asdict

from components.data.sources import source_fingerprint
from components.files import write_json
from pipeline.code_hash import code_hash
from pipeline.initial_weights import fetch_initial_weights
from pipeline.params import Params
from pipeline.workspace import Workspace

STAGES = ("download", "split", "augment", "train", "evaluate", "register", "report", "tune")


def write_fingerprints(workspace: Workspace, params: Params) -> None:
    fingerprints: dict[str, object] = {stage: code_hash(f"pipeline.stages.{stage}") for stage in STAGES}
    fingerprints["source"] = source_fingerprint(params.data, workspace.root)
    fingerprints["init"] = fetch_initial_weights(workspace, params.train.init).description
    # Hashed, since the address may hold a password.
    fingerprints["mlflow"] = hashlib.sha256(os.environ.get("MLFLOW_TRACKING_URI", "").encode()).hexdigest()
    fingerprints |= {f"model-{name}": asdict(params.architecture(name)) for name in params.models}
    for name, value in fingerprints.items():
        write_json(workspace.state / "fingerprints" / f"{name}.json", value)
