"""The workspace's default DVC remote: the part of its settings that may travel, and pushing to it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from components.errors import UserError
from pipeline.environment import job_name

# Credentials, profiles and paths to key files stay on this machine.
_MAY_TRAVEL = (
    *("endpointurl", "region", "use_ssl", "allow_anonymous_login", "connect_timeout", "read_timeout"),
    *("sse", "sse_kms_key_id", "acl", "grant_read", "grant_read_acp", "grant_write_acp", "grant_full_control"),
)
_SECRET = ("secret_access_key", "session_token", "sse_customer_key", "password")


@contextmanager
def _dvc_errors(failure: str) -> Iterator[None]:
    from botocore.exceptions import BotoCoreError, ClientError
    from dvc.exceptions import DvcException
    from dvc_objects.fs.errors import ConfigError

    try:
        yield
    except (DvcException, ConfigError, BotoCoreError, ClientError, OSError) as error:
        raise UserError(f"{failure}: {error}") from error


def _config(root: Path) -> tuple[Any, str]:
    from dvc.config import Config

    with _dvc_errors("DVC's settings cannot be read"):
        config = Config(str(root / ".dvc"))
    if (name := config["core"].get("remote")) not in config["remote"]:
        raise UserError(
            "A cluster fetches the data from DVC's default remote, and there is none. "
            "Run `dvc remote add --default storage s3://BUCKET/FOLDER`, and then `dvc push`."
        )
    return config, name


def shared_settings(root: Path) -> dict[str, str]:
    """The remote's address, with the committed settings that say how to reach it."""
    config, name = _config(root)
    committed = config.load_one("repo")["remote"]
    if leaked := [(remote, key) for remote, settings in committed.items() for key in _SECRET if key in settings]:
        raise UserError(
            f".dvc/config holds {leaked[0][1]}, and that file is committed and uploaded. "
            f"Remove it, and use `dvc remote modify --local {leaked[0][0]}` or the AWS variables."
        )
    url = str(config["remote"][name]["url"])
    if "://" in url and not url.startswith("s3://"):
        raise UserError(f"A cluster needs a DVC remote on S3 or in a folder, and {name} is {url.partition(':')[0]}.")
    # Such a remote keeps files by path, and a push to it rewrites dvc.lock without the folders' hashes.
    if versioned := [key for key in ("version_aware", "worktree") if config["remote"][name].get(key)]:
        raise UserError(f"A cluster fetches data by its hash, and the remote {name} has {versioned[0]}. Use another.")
    return {"url": url} | {key: str(value) for key, value in committed.get(name, {}).items() if key in _MAY_TRAVEL}


def write_dvc_config(folder: Path, settings: dict[str, str]) -> None:
    """Makes `folder` a DVC project that needs no git."""
    from dvc.config import Config

    (folder / ".dvc").mkdir()
    with Config.init(str(folder / ".dvc")).edit() as config:
        config["core"] = {"remote": "storage", "no_scm": True, "analytics": False, "check_update": False}
        config["remote"] = {"storage": dict(sorted(settings.items()))}
        config["cache"] = {"type": "reflink,copy"}  # a machine's own choice could be links into a cache that goes


def s3_options(root: Path) -> dict[str, Any]:
    """What DVC gives s3fs for this remote. Outside a job, that includes this machine's credentials and profile."""
    from dvc.fs import get_cloud_fs

    config, name = _config(root)
    if "sse_customer_key" in config["remote"][name]:
        raise UserError("A remote with sse_customer_key cannot serve a cluster, since the key would have to travel.")
    kind, settings, _ = get_cloud_fs(config, **shared_settings(root) if job_name() else {"name": name})
    return kind(**settings).fs_args


def push(root: Path, stages: tuple[str, ...]) -> None:
    """Uploads what the remote lacks of these stages' outs."""
    from dvc.repo import Repo

    with _dvc_errors("The data cannot be pushed"), Repo(str(root), _wait_for_lock=True) as repo:
        for stage in stages:
            for out in repo.stage.load_one(str(root / "dvc.yaml"), stage).outs:
                if out.exists and out.changed_checksum():
                    raise UserError(f"{out} is not what dvc.lock names. Run `dvc repro {stages[-1]}` first.")
        repo.push([f"{root / 'dvc.yaml'}:{stage}" for stage in stages])
