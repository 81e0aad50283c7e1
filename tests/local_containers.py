"""Servers as processes on loopback, and containers of the small overlay run as such servers."""

import os
import random
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import requests

from tests.manifests import container_environment, named, rendered

PATIENCE = 600
# Above Ray's worker ports and below the kernel's outgoing ones, so that nothing takes a port before its server does.
_unused_ports = iter(random.SystemRandom().sample(range(20000, 32768), 12768))


def is_free(port):
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True


def free_ports(count):
    """No port is handed out twice."""
    return [next(filter(is_free, _unused_ports)) for _ in range(count)]


def wait_for(condition, process=None):
    """The first true value of `condition()`. Fails at once if `process` ends first."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert process is None or process.poll() is None, f"{process.args[0]} ended with status {process.returncode}"
        assert time.monotonic() < deadline, f"still waiting after {PATIENCE} s"
        time.sleep(0.3)
    return value


def direct_session():
    """One that ignores the user's proxy and .netrc."""
    session = requests.Session()
    session.trust_env = False
    return session


class Server:
    """A program in a process group of its own. It inherits no variable but PATH."""

    def __init__(self, command, folder, variables=None, **options):
        self.command, self.log = [str(word) for word in command], folder / f"{Path(command[0]).name}.log"
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self.options = {"cwd": folder, "env": {"PATH": path, "HOME": str(folder)} | (variables or {})} | options
        self.process = None

    def start(self, ready=lambda: True):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log, process_group=0, **self.options)
        try:
            wait_for(ready, self.process)
        except BaseException as error:
            self.stop()
            error.add_note(self.log.read_text()[-5000:])
            raise

    def stop(self, how=signal.SIGKILL):
        if self.process:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, how)
            self.process.wait()
            self.process = None

    def run(self, *command, **options):
        """Another program, with the server's user and variables."""
        options = self.options | {"capture_output": True, "text": True, "timeout": PATIENCE} | options
        return subprocess.run(command, check=False, **options)


class Container(Server):
    """A workload's container, with its own command, variables, mounted files, hook and probes.

    Only `rewrites` (text to text), bind addresses and mount paths differ from the manifest.
    `arguments` are added to its command, or stand for the image's if it has none.
    """

    def __init__(self, kind, name, folder, port, rewrites, arguments=(), **options):
        documents = rendered("cpu-small")
        pod = named(documents, kind, name)["spec"]["template"]["spec"]
        (self.spec,), self.port = pod["containers"], port
        mounts = {mount["name"]: mount["mountPath"] for mount in self.spec["volumeMounts"]}
        self.rewrites = {"0.0.0.0": "127.0.0.1"} | rewrites | {path: str(folder / key) for key, path in mounts.items()}
        for key in mounts:
            (folder / key).mkdir()
        for volume in pod["volumes"]:
            if "configMap" in volume:
                for file, text in named(documents, "ConfigMap", volume["configMap"]["name"])["data"].items():
                    (folder / volume["name"] / file).write_text(self.local(text))
        self.variables = {key: self.local(value) for key, value in container_environment(documents, self.spec).items()}
        super().__init__(
            [*map(self.local, self.spec.get("command", [])), *arguments], folder, self.variables, **options
        )

    def local(self, text):
        return re.sub("|".join(map(re.escape, self.rewrites)), lambda found: self.rewrites[found[0]], text)

    def passes(self, action):
        """Whether a probe or a hook succeeds."""
        if "exec" in action:
            return self.run(*map(self.local, action["exec"]["command"])).returncode == 0
        assert action["httpGet"]["port"] == self.spec["ports"][0]["containerPort"]
        address = f"http://127.0.0.1:{self.port}{action['httpGet']['path']}"
        # A kubelet names the pod's address as the host, and has no login.
        host = {"Host": f"10.244.0.7:{action['httpGet']['port']}"}
        try:
            return direct_session().get(address, headers=host, timeout=PATIENCE).ok
        except requests.ConnectionError:
            return False

    def start(self):
        hook = self.spec.get("lifecycle", {}).get("postStart")
        super().start(lambda: (not hook or self.passes(hook)) and self.passes(self.spec["readinessProbe"]))

    def stop(self, how=signal.SIGKILL):
        super().stop(how)
        wait_for(lambda: is_free(self.port))  # its children may take a moment longer
