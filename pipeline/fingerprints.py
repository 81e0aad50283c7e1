"""How DVC learns of what dvc.yaml cannot list: installed code, the data's source, a variant, MLflow's store."""

import hashlib
import json
import logging
import os
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from components.data.sources import source_fingerprint
from components.files import write_json
from components.training.progress import PROGRESS_FILE
from pipeline.code_hash import code_hash
from pipeline.embedded_store import EmbeddedStore, embedded_store
from pipeline.initial_weights import fetch_initial_weights
from pipeline.params import Params
from pipeline.workspace import Workspace

STAGES = ("download", "split", "augment", "train", "evaluate", "register", "report", "tune")
_UNUSABLE = (FileNotFoundError, ValueError, KeyError, TypeError)  # DVC sees a missing or edited output by itself
log = logging.getLogger(__name__)


def _forget_what_is_lost(workspace: Workspace, store: EmbeddedStore, models: tuple[str, ...]) -> None:
    """Removes the outputs that point to nothing in the store, so that DVC runs their stages again.

    A fingerprint of the store would be in dvc.lock, and make each fresh clone train everything anew.
    """
    for name in models:
        with suppress(*_UNUSABLE):
            run = json.loads((file := workspace.model(name).run).read_bytes())
            # Only from a finished checkpoint can `train` record a run again without training it again.
            progress = json.loads(Path(workspace.runs, f"{name}-{run['identity']}", PROGRESS_FILE).read_bytes())
            if progress["finished"] and not store.has_run(run["run_id"]):
                log.warning("MLflow lacks the run of %s, which `train` will restore from its checkpoint.", name)
                file.unlink()
    with suppress(*_UNUSABLE):
        if not store.has_model(name := json.loads(workspace.registered.read_bytes())["name"]):
            log.warning("MLflow lacks the registered model %s, which `register` will add again.", name)
            workspace.registered.unlink()


def write_fingerprints(workspace: Workspace, params: Params) -> None:
    if store := embedded_store(workspace):
        store.follow_move()
        _forget_what_is_lost(workspace, store, params.models)
    fingerprints: dict[str, object] = {stage: code_hash(f"pipeline.stages.{stage}") for stage in STAGES}
    # Hashed, since the address may hold a password.
    fingerprints["mlflow"] = hashlib.sha256(b"" if store else os.environ["MLFLOW_TRACKING_URI"].encode()).hexdigest()
    fingerprints["source"] = source_fingerprint(params.data, workspace.root)
    fingerprints["init"] = fetch_initial_weights(workspace, params.train.init).description
    fingerprints |= {f"model-{name}": asdict(params.architecture(name)) for name in params.models}
    for name, value in fingerprints.items():
        write_json(workspace.state / "fingerprints" / f"{name}.json", value)
