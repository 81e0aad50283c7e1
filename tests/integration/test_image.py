"""What can be known of the Dockerfile without building it."""

import re
import shlex
import subprocess
import sys
import tomllib

import pytest

from tests.kuberay import containers, pods
from tests.manifests import ROOT, rendered
from tests.servers import require, succeeded
from tests.workspaces import environment

pytestmark = pytest.mark.cluster


def instructions(kind):
    return re.findall(rf"^{kind} (.*)", (ROOT / "Dockerfile").read_text().replace("\\\n", ""), re.M)


def test_the_builder_gets_all_that_the_package_needs_and_nothing_else():
    copied = {source for line in instructions("COPY") for source in line.split()[:-1]}
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    wheel = project["tool"]["hatch"]["build"]["targets"]["wheel"]
    needed = {*wheel["packages"], *wheel["force-include"], project["project"]["readme"]}
    assert copied == needed | {"LICENSE", "pyproject.toml", "requirements.lock"}
    assert all((ROOT / source).exists() for source in copied)
    patterns = [line for line in (ROOT / ".dockerignore").read_text().splitlines() if not line.startswith("#")]
    assert patterns[0] == "*" and {line[1:] for line in patterns if line.startswith("!")} == copied


def test_the_lock_pins_everything_that_the_image_installs():
    (command,) = (shlex.split(line) for line in instructions("RUN") if "--extra" in line)
    command[command.index("--system")] = f"--python={sys.executable}"

    def run(*words):
        return subprocess.run(words, cwd=ROOT, env=environment(), capture_output=True, text=True, check=False)

    # This environment was made from the lock, so a package or version outside it would be a change.
    done = run(*command, "--dry-run", "--offline")
    succeeded(done)
    assert "Would make no changes" in done.stderr
    assert all("--compile-bytecode" in line for line in instructions("RUN") if line.startswith("uv "))


def test_the_pods_run_as_the_images_user(missing):
    require(missing, "kubectl")
    (user,), home = instructions("USER"), instructions("WORKDIR")[-1]
    assert f"HOME={home}" in instructions("ENV") and f"--uid {user.split(':')[0]} " in str(instructions("RUN"))
    for name, pod in pods(rendered("cpu-small")).items():
        container = containers(pod)[0]
        if container["image"].startswith("lowlight:"):
            assert "{runAsUser}:{runAsGroup}".format(**pod["spec"]["securityContext"]) == user
        if name.endswith("head"):
            mounts = {mount["mountPath"] for mount in container["volumeMounts"]}
            assert f"{home}/.cache" in mounts and home not in mounts, "which would hide ray_bootstrap_config.yaml"
