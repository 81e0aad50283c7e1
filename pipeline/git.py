"""Which commit a run was made from."""

import os
import subprocess
from pathlib import Path

from pipeline.environment import job_name

GIT_VARIABLE = "LOWLIGHT_GIT_STATE"  # a job has no .git, so its submitter passes this on


def git_state(root: Path) -> str:
    """The commit, with "-dirty" if tracked files differ from it. Empty if there is none."""

    def git(*arguments: str) -> str:
        done = subprocess.run(["git", *arguments], cwd=root, capture_output=True, text=True, check=False)
        return done.stdout.strip() if done.returncode == 0 else ""

    if job_name() or not (commit := git("rev-parse", "HEAD")):
        return os.environ.get(GIT_VARIABLE, "")
    return commit + "-dirty" * bool(git("status", "--porcelain", "--untracked-files=no", "--", ".", ":!dvc.lock"))
