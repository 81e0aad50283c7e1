"""The data that dvc.lock names, which each node of a cluster fetches from the DVC remote once."""

import hashlib
import json
import logging
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from components.errors import UserError
from components.files import remove_unused, replacing_folder
from pipeline.cluster.remote import shared_settings, write_dvc_config
from pipeline.environment import without_logins
from pipeline.params import section_of
from pipeline.schema import parse_yaml
from pipeline.workspace import DataFolders, Workspace

DATA_STAGES = ("download", "split", "augment")
_REMEDY = "Run `dvc repro augment` and `dvc push`, and submit again."
log = logging.getLogger(__name__)


def node_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "lowlight"


def check_overrides(overrides: list[str]) -> None:
    for assignment in overrides:
        if (section := section_of(assignment)) in ("data", "split", "augment"):
            raise UserError(
                f"A --set in `{section}` cannot change a job's data, which dvc.lock names. "
                "Change params.yaml, and run `dvc repro augment` and `dvc push`."
            )


def _value_at(values: Any, key: str) -> Any:
    for part in key.split("."):
        values = (values or {}).get(part)
    return values


def locked_stages(root: Path, values: dict[str, Any]) -> dict[str, Any]:
    """dvc.lock's entries for the data stages, provided that they were run with these `values` of params.yaml."""
    if (source := str(_value_at(values, "data.source"))) != without_logins(source):
        raise UserError("data.source holds a login, and params.yaml is uploaded with a job. Put the login in ~/.netrc.")
    if not (root / "dvc.lock").is_file():
        raise UserError(f"There is no dvc.lock to say which data to train on. {_REMEDY}")
    lock, stages = parse_yaml((root / "dvc.lock").read_bytes(), "dvc.lock"), {}
    for name in DATA_STAGES:
        try:
            stages[name] = stage = lock["stages"][name]
            inputs, locked = stage["deps"], stage["params"]["params.yaml"]
        except (KeyError, TypeError):
            raise UserError(f"dvc.lock does not hold the {name} stage. {_REMEDY}") from None
        for key, value in locked.items():
            if (now := _value_at(values, key)) != value:
                raise UserError(f"{key} is {now!r}, and the data was prepared with {value!r}. {_REMEDY}")
        made = {out["path"]: out["md5"] for earlier in stages.values() for out in earlier["outs"]}
        if any(made.get(each["path"], each["md5"]) != each["md5"] for each in inputs):
            raise UserError(f"The {name} stage has not run since the data changed. {_REMEDY}")
    return stages


@dataclass(frozen=True)
class LockedData:
    remote: dict[str, str]
    outs: list[dict[str, Any]]  # as dvc.lock lists them

    @classmethod
    def of(cls, root: Path, values: dict[str, Any]) -> "LockedData":
        remote = shared_settings(root)
        return cls(remote, [out for stage in locked_stages(root, values).values() for out in stage["outs"]])

    def fetch(self) -> DataFolders:
        """This node's copy. Of the processes on one node, only the first downloads."""
        cache = node_cache() / "data"
        folder = cache / hashlib.sha256(json.dumps(self.outs, sort_keys=True).encode()).hexdigest()[:32]
        with FileLock(node_cache() / "data.lock"):
            if not folder.exists():
                remove_unused(cache.glob("*"))
                with replacing_folder(folder) as scratch:
                    self._pull(scratch)
            folder.touch()
        return DataFolders(Workspace(folder).shards, node_cache() / "decoded")

    def _pull(self, folder: Path) -> None:
        log.info("Fetching %.0f MB from %s", sum(out["size"] for out in self.outs) / 1e6, self.remote["url"])
        write_dvc_config(folder, self.remote | {"verify": "true"})
        (folder / "locked.dvc").write_text(json.dumps({"outs": self.outs}))
        variables = os.environ | {"DVC_SITE_CACHE_DIR": str(folder / ".dvc" / "site")}
        command = [sys.executable, "-m", "dvc", "pull"]
        done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True, check=False)
        if done.returncode and "neither locally nor on remote" in done.stderr:
            raise UserError(f"{self.remote['url']} lacks data that dvc.lock names. Run `dvc push`, and submit again.")
        if done.returncode:
            cause = next((line for line in done.stderr.splitlines() if line.startswith("ERROR")), done.stderr)
            # Not a UserError, so that a worker which meets a passing outage is restarted.
            raise ConnectionError(f"The data cannot be fetched from {self.remote['url']}: {cause.strip()}")
        shutil.rmtree(folder / ".dvc")
