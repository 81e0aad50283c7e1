"""SeaweedFS, PostgreSQL and MLflow, run with the small overlay's own commands and variables."""

import secrets
from urllib.parse import urlsplit

import psutil
import psycopg2
import pytest
from botocore.exceptions import ClientError
from mlflow import MlflowClient

from tests.local_containers import direct_session
from tests.manifests import named, rendered
from tests.servers import new_s3_server, once_it_works, require, s3_client

pytestmark = pytest.mark.cluster


def test_the_probes_pass(tracking_server, s3_server):
    for server in (tracking_server, tracking_server.postgres, s3_server):
        probes = [probe for name, probe in server.spec.items() if name.endswith("Probe")]
        assert len(probes) >= 2 and all(map(server.passes, probes))


def test_the_store_makes_its_buckets_and_keeps_them_across_a_restart(tmp_path, request, missing):
    require(missing, "weed", "kubectl")
    store = new_s3_server(tmp_path)
    request.addfinalizer(store.stop)
    store.start()
    assert [bucket["Name"] for bucket in store.client.list_buckets()["Buckets"]] == ["dvc", "mlflow"]
    once_it_works(store.client.put_object, Bucket="dvc", Key="kept", Body=b"night")
    store.stop()
    assert not store.passes(store.spec["livenessProbe"])
    store.start()
    assert once_it_works(store.client.get_object, Bucket="dvc", Key="kept")["Body"].read() == b"night"


@pytest.mark.parametrize(
    ("variable", "error"),
    [("AWS_ACCESS_KEY_ID", "InvalidAccessKeyId"), ("AWS_SECRET_ACCESS_KEY", "SignatureDoesNotMatch")],
)
def test_the_store_refuses_a_wrong_key_or_none(s3_server, variable, error):
    with pytest.raises(ClientError, match=error):
        s3_client(s3_server.environment | {variable: "wrong"}).list_objects_v2(Bucket="dvc")
    assert direct_session().get(f"{s3_server.environment['AWS_ENDPOINT_URL']}/dvc").status_code == 403


def ask(server, path="experiments/search?max_results=1", host="mlflow:5000", login=None, **body):
    """The status of a request, made as the jobs' account unless `login` is another."""
    own = server.environment
    login = (own["MLFLOW_TRACKING_USERNAME"], own["MLFLOW_TRACKING_PASSWORD"]) if login is None else login
    address = f"{own['MLFLOW_TRACKING_URI']}/api/2.0/mlflow/{path}"
    options = {"headers": {"Host": host}, "auth": login, "json": body or None}
    return direct_session().request("POST" if body else "GET", address, **options).status_code


def test_mlflow_answers_to_its_names_in_the_cluster(tracking_server):
    settings = named(rendered("cpu-small"), "ConfigMap", "lowlight-settings")["data"]
    hosts = [f"mlflow.lowlight{suffix}:5000" for suffix in ("", ".svc", ".svc.cluster.local")]
    for host in (urlsplit(settings["MLFLOW_TRACKING_URI"]).netloc, *hosts, "localhost:5001"):
        assert ask(tracking_server, host=host) == 200, host
    assert ask(tracking_server, host="example.org:5000") == 403


def test_mlflow_needs_its_login(tracking_server):
    for login in ((), ("lowlight", "wrong"), ("admin", "password1234")):
        assert ask(tracking_server, login=login) == 401


def test_accounts_and_runs_are_kept_in_postgresql_and_files_in_s3(tracking_server, s3_server, tmp_path, monkeypatch):
    for name, value in (tracking_server.environment | {"NO_PROXY": "127.0.0.1"}).items():
        monkeypatch.setenv(name, value)
    reader = ("reader", secrets.token_hex())
    assert ask(tracking_server, "users/create", username=reader[0], password=reader[1]) == 200
    client = MlflowClient(tracking_server.environment["MLFLOW_TRACKING_URI"])
    experiment = client.create_experiment("manifests")
    run = client.create_run(experiment).info.run_id
    client.log_text(run, "night", "note.txt")
    client.set_terminated(run)

    stored = s3_server.client.get_object(Bucket="mlflow", Key=f"{experiment}/{run}/artifacts/note.txt")
    assert stored["Body"].read() == b"night"
    client.download_artifacts(run, "note.txt", str(tmp_path))
    assert (tmp_path / "note.txt").read_text() == "night"
    assert ask(tracking_server, f"runs/get?run_id={run}", login=reader) == 200
    assert ask(tracking_server, "runs/delete", login=reader, run_id=run) == 403

    database = psycopg2.connect(f"{tracking_server.postgres.address}/mlflow")
    with database.cursor() as cursor:
        cursor.execute("select username, is_admin from users")
        assert dict(cursor) == {"lowlight": True, "reader": False}
        cursor.execute("select status from runs where run_uuid = %s", [run])
        assert cursor.fetchall() == [("FINISHED",)]
    database.close()
    assert not list(tracking_server.log.parent.rglob("*.db")), "state that a new pod would lose"


def test_no_secret_is_in_a_command_line_or_log(tracking_server, s3_server):
    for server in (tracking_server, s3_server):
        process = psutil.Process(server.process.pid)
        shown = server.log.read_text() + str([each.cmdline() for each in (process, *process.children(recursive=True))])
        hidden = {name: value for name, value in server.variables.items() if "PASS" in name or "SECRET" in name}
        assert hidden and not [name for name, value in hidden.items() if value in shown]
