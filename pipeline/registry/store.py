"""One registered model in MLflow, with versions as integers and absence as None."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import TypeVar

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion, RegisteredModel
from mlflow.exceptions import MlflowException
from mlflow.store.entities import PagedList

from components.data.shards import open_shards
from components.errors import UserError
from pipeline import tracking
from pipeline.embedded_store import require_store
from pipeline.registry.config import RegistryConfig
from pipeline.training.leases import leased
from pipeline.workspace import Workspace

CHAMPION, CHALLENGER = "champion", "challenger"
# A version's tags have the names that its run's parameters, tags and metrics have.
MODEL_TAG, DATA_TAG = "model", "lowlight.data_hash"
_PAGE = 1000
Item = TypeVar("Item")


@contextmanager
def mlflow_errors(failure: str = "MLflow failed") -> Iterator[None]:
    try:
        yield
    except MlflowException as error:
        raise UserError(f"{failure}: {error.message}") from error


def unless_missing(fetch: Callable[[], Item]) -> Item | None:
    try:
        return fetch()
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        return None


def all_pages(fetch: Callable[..., PagedList[Item]]) -> Iterator[Item]:
    yield from (page := fetch(max_results=_PAGE))
    while page.token:
        yield from (page := fetch(max_results=_PAGE, page_token=page.token))


def connect_to_existing(workspace: Workspace) -> MlflowClient:
    require_store(workspace)
    return tracking.connect(workspace)


@contextmanager
def sole_writer(workspace: Workspace) -> Iterator[None]:
    """Held while versions are added or aliases move, because MLflow has no transactions."""
    # Each job has a workspace of its own, so only their storage keeps them apart.
    lease = leased(workspace.runs, "_registry", "registering models") if workspace.shared_storage else nullcontext()
    with FileLock(workspace.state / "locks" / "registry.lock"), lease:
        yield


@dataclass(frozen=True)
class Registry:
    client: MlflowClient
    name: str

    def model(self) -> RegisteredModel | None:
        return unless_missing(lambda: self.client.get_registered_model(self.name))

    def aliases(self) -> dict[str, int]:
        model = self.model()
        return {alias: int(number) for alias, number in model.aliases.items()} if model else {}

    def versions(self) -> dict[int, ModelVersion]:
        found = all_pages(
            lambda **page: self.client.search_model_versions(
                f'name = "{self.name}"', order_by=["version_number"], **page
            )
        )
        return {int(version.version): version for version in found}

    def address(self, number: int) -> str:
        return f"models:/{self.name}/{number}"

    def find(self, text: str) -> int | None:
        """The version that `3`, `v3`, `champion`, `@champion` or a `models:/` address of this model names."""
        text = re.sub(rf"^models:/{re.escape(self.name)}[/@]|^@", "", text.strip())
        if number := re.fullmatch(r"[vV]?([0-9]{1,9})", text):
            found = unless_missing(lambda: self.client.get_model_version(self.name, number[1]))
            return int(found.version) if found else None
        aliases = self.aliases()
        return aliases.get(text, aliases.get(text.lower()))

    def resolve(self, text: str) -> int:
        if (number := self.find(text)) is None:
            raise UserError(f"{self.name} has no version {text!r}. `lowlight compare` lists its versions.")
        return number

    def set_tags(self, version: ModelVersion, tags: dict[str, str]) -> None:
        for key, value in tags.items():
            if version.tags.get(key) != value:
                self.client.set_model_version_tag(self.name, str(version.version), key, value)


def dataset_name(workspace: Workspace) -> str:
    if not workspace.shards.exists():
        raise UserError(
            f"The dataset's name is needed, and {workspace.shards} is missing. "
            "Run `dvc pull`, or name the registered model with --set registry.name=NAME."
        )
    return open_shards(workspace.shards).name


def open_registry(workspace: Workspace, config: RegistryConfig) -> Registry:
    client = connect_to_existing(workspace)
    return Registry(client, config.name_for(dataset_name(workspace)) if config.follows_dataset else config.name)
