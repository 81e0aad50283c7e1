"""The workspace's own MLflow store as an SQLite file: what MLflow's client cannot do, or not in a moment."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from components.errors import UserError
from pipeline.workspace import Workspace

_FILE = "mlflow.db"
_PATH_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "storage_location"),
)
_SECONDS_FOR_OTHER_WRITERS = 60


def sqlite_uri(file: Path) -> str:
    return f"sqlite:///{quote(str(file))}"


@dataclass(frozen=True)
class EmbeddedStore:
    file: Path

    @property
    def artifacts(self) -> str:
        return self.file.resolve().with_name("mlruns").as_uri()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.file, _SECONDS_FOR_OTHER_WRITERS)) as database, database:
                yield database
        except sqlite3.Error as error:
            raise UserError(
                f"{self.file} cannot be used: {error}. If it is damaged, move it away, and `dvc repro` fills a new one."
            ) from error

    def _first(self, query: str, *values: str) -> int | None:
        if not self.file.exists():
            return None
        with self._transaction() as database:
            return next((found for (found,) in database.execute(query, values)), None)

    def has_run(self, run_id: str) -> bool:
        return bool(self._first("SELECT 1 FROM runs WHERE run_uuid = ?", run_id))

    def has_model(self, name: str) -> bool:
        return bool(self._first("SELECT 1 FROM registered_models WHERE name = ?", name))

    def latest_experiment(self) -> int:
        """That of the newest run, or else MLflow's default one."""
        newest = "SELECT experiment_id FROM runs WHERE lifecycle_stage = 'active' ORDER BY start_time DESC LIMIT 1"
        return self._first(newest) or 0

    def follow_move(self) -> None:
        """MLflow records absolute paths, which a moved or copied workspace must not keep."""
        if not self.file.exists():
            return
        with self._transaction() as database:
            ours = "SELECT DISTINCT artifact_location FROM experiments WHERE artifact_location GLOB 'file:/*/mlruns'"
            for old in {location for (location,) in database.execute(ours)} - {self.artifacts}:
                for table, column in _PATH_COLUMNS:
                    database.execute(
                        f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                        f"WHERE instr({column} || '/', :old || '/') = 1",
                        {"old": old, "new": self.artifacts},
                    )


def embedded_store(workspace: Workspace) -> EmbeddedStore | None:
    """None if MLFLOW_TRACKING_URI names another store."""
    file = workspace.root / _FILE
    # MLflow's `set_tracking_uri` sets the variable too.
    ours = ("", f"sqlite:///{_FILE}", sqlite_uri(file))
    return EmbeddedStore(file) if os.environ.get("MLFLOW_TRACKING_URI", "") in ours else None


def require_store(workspace: Workspace) -> None:
    """For commands that need earlier results, and so have no reason to make a new store."""
    if (store := embedded_store(workspace)) and not store.file.exists():
        raise UserError(
            f"{workspace.root} has no {_FILE}. Run this in a workspace, after `dvc repro`, "
            "or set MLFLOW_TRACKING_URI to your server."
        )
