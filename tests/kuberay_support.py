"""Stand-ins for KubeRay's operator and for a kubelet, beside a real API server and a real Ray cluster."""

import json
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from kubernetes import client, config
from ruamel.yaml import YAML

from tests.workspaces import environment

NAMESPACE, NODE = "lowlight", "stand-in"
RAYJOBS = ("ray.io", "v1", NAMESPACE, "rayjobs")


@contextmanager
def serving(server):
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()


class Kubelet(BaseHTTPRequestHandler):
    def do_GET(self):
        """/containerLogs/NAMESPACE/POD/CONTAINER, which the API server asks for."""
        log = self.server.folder / self.path.split("/")[3]
        self.send_response(200 if log.exists() else 400)  # 400 is for a container that has not started
        self.end_headers()
        self.wfile.write(log.read_bytes() if log.exists() else b"")

    def log_message(self, *_):
        pass


class Operator:
    def __init__(self, kubeconfig, folder):
        api = config.new_client_from_config(str(kubeconfig))
        self.objects, self.core, self.folder = client.CustomObjectsApi(api), client.CoreV1Api(api), folder

    def jobs(self):
        """Without the templates."""
        found = self.objects.list_namespaced_custom_object(*RAYJOBS)["items"]
        return [job for job in found if not job["spec"].get("suspend")]

    def set_status(self, job, **status):
        self.objects.patch_namespaced_custom_object_status(*RAYJOBS, job["metadata"]["name"], {"status": status})

    def add_submitter(self, job):
        """The file that stands for the new pod's output."""
        name, template = job["metadata"]["name"], job["spec"]["submitterPodTemplate"]
        labels = template["metadata"]["labels"] | {"job-name": name}
        pod = {
            "metadata": {"generateName": f"{name}-", "labels": labels},
            "spec": template["spec"] | {"nodeName": NODE},
        }
        return self.folder / self.core.create_namespaced_pod(NAMESPACE, pod).metadata.name

    def run(self, job, ray_cluster):
        """As the submitter pod does: through bash, with the runtime environment in double quotes."""
        spec, output = job["spec"], self.add_submitter(job)
        runtime = json.dumps(json.dumps(YAML(typ="safe").load(spec["runtimeEnvYAML"])))
        options = f"--address {ray_cluster.address} --runtime-env-json {runtime} --submission-id {spec['jobId']}"
        self.set_status(job, jobDeploymentStatus="Running", jobStatus="RUNNING")
        with output.open("w") as log:
            subprocess.run(
                ["bash", "-ec", f"ray job submit {options} -- {spec['entrypoint']}"],
                cwd=self.folder,
                env=environment(**ray_cluster.environment, PYTHONUNBUFFERED="1"),
                stdout=log,
                stderr=log,
                timeout=1500,
                check=True,
            )

    @contextmanager
    def running_jobs(self, ray_cluster):
        def reconcile():
            while not ended.wait(0.5):
                for job in self.jobs():
                    if job.get("status", {}).get("jobDeploymentStatus"):
                        continue
                    try:
                        self.run(job, ray_cluster)
                    except Exception as error:  # or the pipeline would wait for ever
                        self.set_status(job, jobDeploymentStatus="Failed", jobStatus="FAILED", message=str(error))
                    else:
                        self.set_status(job, jobDeploymentStatus="Complete", jobStatus="SUCCEEDED")

        ended = threading.Event()
        with ThreadPoolExecutor(1) as pool:
            reconciling = pool.submit(reconcile)
            try:
                yield
            finally:
                ended.set()
                reconciling.result()

    def clear(self):
        for job in self.jobs():
            self.objects.delete_namespaced_custom_object(*RAYJOBS, job["metadata"]["name"])
        self.core.delete_collection_namespaced_pod(NAMESPACE, label_selector="job-name", grace_period_seconds=0)
        self.core.delete_node(NODE)


@contextmanager
def stand_in_operator(kubernetes, folder):
    """Leaves the API server as it found it."""
    operator, kubelet = Operator(kubernetes.kubeconfig, folder), ThreadingHTTPServer(("127.0.0.1", 0), Kubelet)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(kubernetes.folder / "apiserver.crt", kubernetes.folder / "apiserver.key")
    kubelet.socket, kubelet.folder = tls.wrap_socket(kubelet.socket, server_side=True), folder
    status = {
        "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": kubelet.server_port}},
    }
    with serving(kubelet):
        operator.core.create_node({"metadata": {"name": NODE}, "status": status}, _preload_content=False).read()
        try:
            yield operator
        finally:
            operator.clear()
