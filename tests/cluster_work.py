"""A workspace whose DVC remote is the test's S3 store, and what a test needs to follow its jobs."""

import json
import subprocess
import uuid
from contextlib import contextmanager

from tests.local_containers import direct_session
from tests.workspaces import environment, kill_family, run, set_params


class ClusterWork:
    def __init__(self, folder, cluster, s3, changes):
        self.folder, self.cluster, self.s3, self.prefix = folder, cluster, s3.client, uuid.uuid4().hex
        self.variables = cluster.environment | {"RAY_ADDRESS": cluster.address}
        self.run("dvc", "remote", "add", "--default", "storage", f"s3://dvc/{self.prefix}")
        set_params(folder, changes | {"registry.name": self.prefix})

    def run(self, *command, status=0, **variables):
        return run(self.folder, *command, status=status, **self.variables | variables)

    @contextmanager
    def started(self, *command):
        """The process, with `.output()`."""
        log = self.folder.parent / f"{uuid.uuid4().hex}.log"
        with log.open("w") as file:
            options = {"env": environment(**self.variables), "stdout": file, "stderr": file, "process_group": 0}
            process = subprocess.Popen(command, cwd=self.folder, **options)
        process.output = log.read_text
        try:
            yield process
        finally:
            if process.poll() is None:
                kill_family(process.pid)
            process.wait()
            print(process.output())

    def stored(self, folder):
        """The keys under a folder of the jobs' storage."""
        listing = self.s3.list_objects_v2(Bucket="dvc", Prefix=f"{self.prefix}/lowlight/{folder}/")
        return [item["Key"] for item in listing.get("Contents", [])]

    def read(self, key):
        return self.s3.get_object(Bucket="dvc", Key=key)["Body"].read()

    def epochs_done(self):
        keys = [key for key in self.stored("runs") if key.endswith("/progress.json")]
        return max((len(json.loads(self.read(key))["history"]) for key in keys), default=0)

    def mlflow(self, path, **query):
        login = tuple(self.variables[f"MLFLOW_TRACKING_{key}"] for key in ("USERNAME", "PASSWORD"))
        address = f"{self.variables['MLFLOW_TRACKING_URI']}/api/2.0/mlflow/{path}"
        how = {"method": "POST", "json": query} if path == "runs/search" else {"method": "GET", "params": query}
        reply = direct_session().request(url=address, auth=login, timeout=600, **how)
        assert reply.ok, reply.text
        return reply.json()

    def tracked(self, model):
        """The status and the logged epochs of each MLflow run with the identity of this model's outputs."""
        trained = json.loads((self.folder / "outputs" / model / "run.json").read_text())
        experiment = self.mlflow("experiments/get-by-name", experiment_name=trained["dataset"])["experiment"]
        condition = f"tags.`lowlight.identity` = '{trained['identity']}'"
        found = self.mlflow("runs/search", experiment_ids=[experiment["experiment_id"]], filter=condition)["runs"]

        def epochs(run_id):
            history = self.mlflow("metrics/get-history", run_id=run_id, metric_key="train/loss_box", max_results=9999)
            return sorted(int(point["step"]) for point in history["metrics"])

        return [(each["info"]["status"], epochs(each["info"]["run_id"])) for each in found]
