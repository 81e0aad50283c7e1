"""`lowlight promote`: put a version before the gate, and act on the verdict."""

import hashlib
import json
import logging
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

from components.errors import UserError
from components.evaluation.metric_names import METRIC_NAMES
from components.promotion import Scoring, judge, points
from components.promotion_trial import TooFewImages, try_models, unseen
from components.serving.model_files import open_detector
from pipeline.params import Params
from pipeline.registry.decisions import Action, Decision, crown, record_refusal, settle
from pipeline.registry.fetch import download_package
from pipeline.registry.package import StoredPackage
from pipeline.registry.seen_images import seen_images
from pipeline.registry.store import CHALLENGER, CHAMPION, MODEL_TAG, Registry, mlflow_errors, open_registry, sole_writer
from pipeline.subsets import open_subsets
from pipeline.workspace import Workspace

log = logging.getLogger(__name__)
Findings = tuple[list[str], dict[str, Any]]  # objections, and the evidence to record


def _trial(workspace: Workspace, params: Params, ours: StoredPackage, theirs: StoredPackage) -> Findings:
    gate, (train, val) = params.registry.gate, open_subsets(workspace, "train", "val")
    scoring = Scoring(params.registry.metric, params.evaluate.resamples, params.seed)
    evidence: dict[str, Any] = {"gate": asdict(gate), **asdict(scoring), "dataset": val.name}
    basis = json.dumps([evidence, val.fingerprint, [dict(sample.attributes) for sample in val.samples]])
    evidence["basis"] = hashlib.sha256(basis.encode()).hexdigest()[:16]
    seen = seen_images(workspace, ours.trained_on | theirs.trained_on, train, val, params.split.similarity)
    try:
        images = unseen(val, seen, gate)
    except TooFewImages as error:
        return [str(error)], evidence

    count, left_out = len(images.samples), len(val.samples) - len(images.samples)
    without = f", without {left_out} that either was trained on" if left_out else ""
    log.info("Timing and scoring both on %d validation images%s", count, without)
    challenger, champion = try_models([ours.onnx, theirs.onnx], images, gate, params.evaluate.timed_images)
    verdict = judge(images, challenger, champion, gate, scoring)
    evidence |= {"images": count, "left_out": left_out, "gain": verdict.gain._asdict(), "notes": verdict.notes}
    print(f"{'':12}{METRIC_NAMES[scoring.metric]:>9}{'ms':>9}")
    for role, score, model in ((CHALLENGER, verdict.challenger, challenger), (CHAMPION, verdict.champion, champion)):
        evidence[role] = {"score": score, "latency_ms": round(model.latency_ms, 2)}
        print(f"{role:12}{100 * score:9.1f}{model.latency_ms:9.1f}")
    print(f"Gain on {count} images: {points(verdict.gain)}", *verdict.notes, sep="\n")
    return verdict.objections, evidence


def _examine(
    workspace: Workspace, params: Params, registry: Registry, number: int, champion: int | None, force: bool
) -> Findings:
    with tempfile.TemporaryDirectory() as folder:
        ours = download_package(registry.address(number), Path(folder, CHALLENGER))
        open_detector(ours.onnx, threads=1)  # not even --force makes a champion that cannot be loaded
        if champion is None:
            return [], {}
        try:
            theirs = download_package(registry.address(champion), Path(folder, CHAMPION))
            return _trial(workspace, params, ours, theirs)
        except (UserError, OSError) as error:
            if not force:
                raise
            return [f"the gate could not run: {error}"], {}


def _named(registry: Registry, number: int) -> str:
    model = registry.client.get_model_version(registry.name, str(number)).tags.get(MODEL_TAG)
    return f"version {number} ({model})" if model else f"version {number}"


def promote(
    workspace: Workspace,
    params: Params,
    version: str | None,
    *,
    force: bool = False,
    reason: str | None = None,
    dry_run: bool = False,
) -> bool:
    """False if the gate refuses."""
    registry = open_registry(workspace, params.registry)
    with mlflow_errors(), sole_writer(workspace):
        settle(registry)
        aliases = registry.aliases()
        champion = aliases.get(CHAMPION)
        # A promotion takes the challenger's alias away, and repeating the command is no mistake.
        by_alias = version is None or version.strip().lower().rpartition("@")[2] == CHALLENGER
        number = aliases.get(CHALLENGER, champion) if by_alias else registry.resolve(version or "")
        if number is None:
            raise UserError(f"{registry.name} has no challenger. Run `lowlight register` first, or name a version.")
        ours = _named(registry, number)
        if number == champion:
            print(f"The champion of {registry.name} is {ours}; nothing changed.")
            if by_alias:
                print("There is no challenger. `lowlight promote VERSION` tests any other version.")
            return True
        if champion is not None:
            print(f"{registry.name}: {ours} against the champion, {_named(registry, champion)}")

        objections, evidence = _examine(workspace, params, registry, number, champion, force)
        action: Action = "first" if champion is None else "promoted"
        if objections:
            action = "forced" if force else "refused"
            print("The gate objects:", *(f"  - {objection}" for objection in objections), sep="\n")
        decision = Decision(action, number, champion, reason, objections, evidence)
        if dry_run:
            print(f"Dry run: {ours} would be {'the ' * (action == 'first')}{decision}.")
        elif registry.aliases().get(CHAMPION) != champion:
            raise UserError(f"The champion of {registry.name} changed during the trial. Run the command again.")
        elif decision.crowns:
            crown(registry, decision)
            print(f"The champion of {registry.name} is now {ours}: {decision}.")
        else:
            record_refusal(registry, decision)
            print(f"Refused. Version {champion} is still the champion.")
    return decision.crowns
