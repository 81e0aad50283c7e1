"""Real servers on loopback, shared by a test session: SeaweedFS, MLflow on PostgreSQL, and Kubernetes' API."""

import json
import os
import pwd
import secrets
import shutil
import signal
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import boto3
import pytest
from botocore.config import Config
from botocore.exceptions import ClientError
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.local_containers import Container, Server, free_ports, wait_for
from tests.manifests import OVERLAYS, SECRETS, container_environment, rendered

__all__ = ["container_environment", "free_ports", "kubernetes", "rendered", "s3_server", "tracking_server", "wait_for"]


def require(missing, *programs):
    if absent := [program for program in programs if not shutil.which(program)]:
        missing(f"not on PATH: {', '.join(absent)} (see docs/kubernetes.md)")


def succeeded(done):
    """What a finished program printed."""
    assert done.returncode == 0, f"{done.args}\n{done.stdout}{done.stderr}"
    return done.stdout


def s3_client(environment):
    return boto3.client(
        "s3",
        endpoint_url=environment["AWS_ENDPOINT_URL"],
        region_name=environment["AWS_DEFAULT_REGION"],
        aws_access_key_id=environment["AWS_ACCESS_KEY_ID"],
        aws_secret_access_key=environment["AWS_SECRET_ACCESS_KEY"],
        config=Config(proxies={}),
    )


def once_it_works(request, **arguments):
    """For a moment after it starts, SeaweedFS answers and has no volume yet."""

    def answer():
        with suppress(ClientError):
            return request(**arguments)

    return wait_for(answer)


def new_s3_server(folder):
    flags = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    ports = dict(zip(flags, free_ports(len(flags)), strict=True))
    port = ports.pop("s3.port")
    rewrites = {"=8333": f"={port}", ":9333": f":{ports['master.port']}.{ports['master.port.grpc']}"}
    arguments = [f"-{flag}={number}" for flag, number in ports.items()]
    server = Container("StatefulSet", "s3", folder, port, rewrites, arguments)
    server.environment = SECRETS["s3-credentials"] | {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    server.client = s3_client(server.environment)
    return server


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory, missing):
    """The small overlay's store: `.environment` and `.client`. It has the buckets `dvc`, `mlflow` and `data`."""
    require(missing, "weed", "kubectl")
    server = new_s3_server(tmp_path_factory.mktemp("s3"))
    server.start()
    try:
        server.client.create_bucket(Bucket="data")
        once_it_works(server.client.put_object, Bucket="data", Key="ready", Body=b"ready")
        server.client.delete_object(Bucket="data", Key="ready")
        yield server
    finally:
        server.stop()


def _postgres_programs(folder, user):
    """The folder of PostgreSQL's programs, or of a copy if `user` may not read them where they are."""
    programs = Path(shutil.which("postgres")).resolve().parent
    try:
        subprocess.run([programs / "postgres", "--version"], capture_output=True, check=True, **user)
    except PermissionError:
        for part in ("lib", "share"):
            shutil.copytree(programs.parent / part, folder / part, symlinks=True)
        (folder / "bin").mkdir()
        for program in ("postgres", "initdb", "createdb", "pg_isready"):
            shutil.copy(programs / program, folder / "bin")
        return folder / "bin"
    return programs


@contextmanager
def _postgres():
    """Set up from the container's variables, as the image's entrypoint would."""
    # PostgreSQL refuses to run as root, and nobody else may enter pytest's folders.
    nobody = pwd.getpwnam("nobody")
    user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory(prefix="postgres-", dir="/tmp") as name:
        folder, (port,) = Path(name), free_ports(1)
        programs = _postgres_programs(folder, user)
        command = [programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", "", "-F"]
        rewrites = {":5432": f":{port}", "pg_isready": str(programs / "pg_isready")}
        server = Container("StatefulSet", "postgres", folder, port, rewrites, command, **user)
        owner, password, database = (server.variables[f"POSTGRES_{key}"] for key in ("USER", "PASSWORD", "DB"))
        server.address = f"postgresql://{owner}:{password}@127.0.0.1:{port}"
        (folder / "password").write_text(password)
        if user:
            succeeded(subprocess.run(["chown", "-R", f"{nobody.pw_uid}:{nobody.pw_gid}", folder], check=False))
        setup = [f"--username={owner}", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--no-sync"]
        succeeded(server.run(programs / "initdb", *setup, "data"))
        server.start()
        try:
            succeeded(server.run(programs / "createdb", f"--maintenance-db={server.address}/postgres", database))
            yield server
        finally:
            server.stop(signal.SIGINT)


@pytest.fixture(scope="session")
def tracking_server(s3_server, tmp_path_factory, missing):
    """The small overlay's MLflow: `.environment`, `.stop()` and `.start()`, and its database as `.postgres`."""
    require(missing, "postgres")
    with _postgres() as postgres:
        (port,) = free_ports(1)
        address = f"http://127.0.0.1:{port}"
        rewrites = {
            "--port=5000": f"--port={port}",
            "http://mlflow:5000": address,
            "http://s3:8333": s3_server.environment["AWS_ENDPOINT_URL"],
            "@postgres:5432": f"@127.0.0.1:{postgres.port}",
        }
        server = Container("Deployment", "mlflow", tmp_path_factory.mktemp("mlflow"), port, rewrites)
        server.environment, server.postgres = SECRETS["mlflow-login"] | {"MLFLOW_TRACKING_URI": address}, postgres
        server.start()
        yield server
        server.stop()


class Kubernetes(Server):
    """An API server alone: it checks and stores what it is given, and no pod ever runs."""

    def __init__(self, folder, etcd):
        (port,), token = free_ports(1), secrets.token_hex()
        self.folder, self.address = folder, f"https://127.0.0.1:{port}"
        self.kubeconfig = self._write_kubeconfig("admin", token)
        (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
        form = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
        (folder / "accounts.key").write_bytes(ec.generate_private_key(ec.SECP256R1()).private_bytes(*form))
        flags = {
            "etcd-servers": etcd,
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "endpoint-reconciler-type": "none",
            "secure-port": port,
            "cert-dir": folder,
            "token-auth-file": "tokens.csv",
            "authorization-mode": "RBAC",
            "service-cluster-ip-range": "10.96.0.0/24",
            "service-account-key-file": "accounts.key",
            "service-account-signing-key-file": "accounts.key",
            "service-account-issuer": self.address,
        }
        command = ["kube-apiserver", *(f"--{flag}={value}" for flag, value in flags.items())]
        super().__init__(command, folder, {"KUBECONFIG": str(self.kubeconfig)})

    def _write_kubeconfig(self, user, token):
        cluster = {"server": self.address, "certificate-authority": str(self.folder / "apiserver.crt")}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": user, "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": user}}],
            "current-context": "test",
        }
        path = self.folder / f"{user}.kubeconfig"
        path.write_text(json.dumps(config))
        return path

    def kubectl(self, *arguments, input=None):
        return self.run("kubectl", *arguments, input=input)

    def kubeconfig_of(self, service_account):
        token = self.kubectl("create", "token", service_account, "--namespace=lowlight", "--duration=24h")
        return self._write_kubeconfig(service_account, succeeded(token).strip())


@pytest.fixture(scope="session")
def kubernetes(real_data, tmp_path_factory, missing):
    """With KubeRay's schemas and the small overlay: `.kubeconfig`, `.kubectl()` and `.kubeconfig_of()`."""
    require(missing, "etcd", "kube-apiserver", "kubectl")
    folder = tmp_path_factory.mktemp("kubernetes")
    clients, peers = (f"http://127.0.0.1:{port}" for port in free_ports(2))
    flags = [f"--listen-client-urls={clients}", f"--advertise-client-urls={clients}", f"--listen-peer-urls={peers}"]
    flags += [f"--initial-advertise-peer-urls={peers}", f"--initial-cluster=default={peers}", "--unsafe-no-fsync"]
    etcd, api = Server(["etcd", *flags], folder), Kubernetes(folder, clients)

    def answers(*arguments):
        return api.kubectl(*arguments).returncode == 0

    with ExitStack() as stack:
        stack.callback(etcd.stop)
        stack.callback(api.stop)
        etcd.start()
        api.start(lambda: answers("get", "--raw=/readyz"))
        succeeded(api.kubectl("apply", "--server-side", "--filename", real_data / "kuberay-crds"))
        wait_for(lambda: answers("get", "rayclusters.ray.io,rayjobs.ray.io"), api.process)
        succeeded(api.kubectl("apply", "--kustomize", OVERLAYS / "cpu-small"))
        # The controller that makes this account is not running.
        succeeded(api.kubectl("create", "serviceaccount", "default", "--namespace=lowlight"))
        yield api
