"""A real Ray cluster of two nodes on loopback, with the variables that the small overlay gives Ray's head."""

import json
import secrets
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
import requests

from tests.local_containers import Server, direct_session, free_ports, wait_for
from tests.manifests import container_environment, named, rendered
from tests.workspaces import kill_family, processes_under

ON_LOOPBACK = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "GLOO_SOCKET_IFNAME": "lo",
    "RES_OPTIONS": "attempts:0",  # or PyTorch asks DNS for the name of 127.0.0.1
}
FRUGAL = {"RAY_worker_niceness": "0", "RAY_enable_worker_prestart": "0", "RAY_prestart_worker_first_driver": "0"}


class RayCluster:
    """`.environment` is what a client needs. It names no cluster: that is `.address`."""

    def __init__(self, folder, sockets, servers, head_cpus):
        (port,), self.folder, self.sockets = free_ports(1), folder, sockets
        self.address = f"http://127.0.0.1:{port}"
        self.environment = servers | {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
        documents = rendered("cpu-small")
        [head] = named(documents, "RayCluster", "ray")["spec"]["headGroupSpec"]["template"]["spec"]["containers"]
        variables = container_environment(documents, head) | self.environment | ON_LOOPBACK | FRUGAL
        variables["LOWLIGHT_NODES"] = json.dumps([{"count": 1 + head_cpus, "CPU": 1}])
        (folder / "ray_bootstrap_config.yaml").write_text("{}")  # as the image has: no cloud is asked where this is
        command = [sys.executable, Path(__file__).with_name("ray_nodes.py"), folder, port, head_cpus]
        self.server = Server(command, folder, variables | {"RAY_TMPDIR": sockets}, stdin=subprocess.PIPE, text=True)

    def _do(self, line):
        (done := self.folder / "done").unlink(missing_ok=True)
        print(line, file=self.server.process.stdin, flush=True)
        wait_for(done.exists, self.server.process)

    def add_node(self):
        self._do("add")

    def kill_node(self):
        self._do("remove")

    def jobs(self):
        """None while the job server does not answer."""
        token = {"Authorization": f"Bearer {self.environment['RAY_AUTH_TOKEN']}"}
        with suppress(requests.ConnectionError):
            reply = direct_session().get(f"{self.address}/api/jobs/", headers=token, timeout=600)
            return [job for job in reply.json() if job["type"] == "SUBMISSION"] if reply.ok else None

    def processes(self, title):
        return processes_under(self.server.process.pid, title)

    def start(self):
        self.server.start(lambda: self.jobs() is not None)
        self.add_node()

    def kill(self):
        """Every process at once."""
        if self.server.process:
            kill_family(self.server.process.pid)
            self.server.process.stdin.close()
            self.server.stop()


@contextmanager
def running_cluster(folder, servers, head_cpus=1):
    with tempfile.TemporaryDirectory(prefix="ray", dir="/tmp", ignore_cleanup_errors=True) as sockets:
        cluster = RayCluster(folder, sockets, servers, head_cpus)
        try:
            cluster.start()
            yield cluster
        finally:
            cluster.kill()


@pytest.fixture(scope="session")
def ray_cluster(s3_server, tracking_server, tmp_path_factory, missing):
    if " " in sys.executable:
        missing("Ray's job server starts no job from a Python whose path has a space")
    with running_cluster(
        tmp_path_factory.mktemp("ray"), s3_server.environment | tracking_server.environment
    ) as cluster:
        yield cluster
