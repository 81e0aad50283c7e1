"""`lowlight rollback`: restore a former champion, with no data and no gate."""

import tempfile
from pathlib import Path

from components.errors import UserError
from components.serving.model_files import open_detector
from pipeline.registry.config import RegistryConfig
from pipeline.registry.decisions import Decision, crown, former_champions, history, settle
from pipeline.registry.fetch import download_package
from pipeline.registry.store import CHAMPION, Registry, mlflow_errors, open_registry, sole_writer
from pipeline.workspace import Workspace


def _champion_before(registry: Registry, champion: int, crownings: list[Decision]) -> int:
    """`champion` itself if a rollback has just put it there, so that a repeated command goes no further back."""
    last = crownings[-1] if crownings else None
    if last and last.version != champion:
        return last.version  # the alias was moved in MLflow since
    if last and last.action == "restored":
        return champion
    if last is None or last.other is None:
        raise UserError(f"{registry.name} had no champion before version {champion}, so there is none to restore.")
    return last.other


def rollback(workspace: Workspace, config: RegistryConfig, version: str | None, reason: str | None = None) -> None:
    registry = open_registry(workspace, config)
    with mlflow_errors(), sole_writer(workspace):
        settle(registry)
        champion = registry.aliases().get(CHAMPION)
        if champion is None:
            raise UserError(f"{registry.name} has no champion. `lowlight promote VERSION` makes one.")
        crownings = [decision for decision in history(registry) if decision.crowns]
        target = _champion_before(registry, champion, crownings) if version is None else registry.resolve(version)
        if target == champion:
            print(f"Version {champion} is already {'the champion' if version else 'restored'}; nothing changed.")
            print("To go further back, name a former champion: `lowlight rollback VERSION`.")
            return
        former = former_champions(crownings)
        if target not in former:
            raise UserError(f"Version {target} was never the champion. `lowlight promote {target}` tests it.")
        if target not in (versions := registry.versions()):
            others = ", ".join(map(str, sorted(former & versions.keys() - {champion}))) or "none"
            raise UserError(f"The champion before, version {target}, was deleted. Other former champions: {others}.")
        with tempfile.TemporaryDirectory() as folder:
            open_detector(download_package(registry.address(target), Path(folder)).onnx, threads=1)  # it still loads
        crown(registry, Decision("restored", target, champion, reason))
    print(f"The champion of {registry.name} is version {target} again, in place of version {champion}.")
