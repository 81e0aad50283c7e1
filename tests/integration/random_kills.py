"""Twenty kills at random moments of one run on a cluster. Too slow for CI: `pytest -s` this file by name."""

import random
import time
from collections import Counter

import psutil

from tests.cluster_work import ClusterWork
from tests.local_containers import wait_for
from tests.ray_cluster import running_cluster
from tests.workspaces import TINY, has_ended, new_workspace

EPOCHS = 100
VICTIMS = ["worker"] * 9 + ["driver"] * 5 + ["node"] * 3 + ["cluster"] * 3


def await_upload(store):
    """Returns once the S3 store has read part of a checkpoint."""
    before = store.io_counters().read_chars
    while store.io_counters().read_chars < before + (4 << 20):
        time.sleep(0.001)


def test_twenty_kills_lose_nothing(s3_server, tracking_server, tmp_path):
    rng, store, rows = random.Random(0), psutil.Process(s3_server.process.pid), []
    folder = new_workspace(tmp_path / "work", TINY)
    with running_cluster(tmp_path, s3_server.environment | tracking_server.environment, head_cpus=0) as cluster:
        changes = {"models": ["goi-yolo"], "train.epochs": EPOCHS, "train.validate_every": 5}
        work = ClusterWork(folder, cluster, s3_server, changes)
        work.run("dvc", "repro", "augment")
        for number, victim in enumerate(rng.sample(VICTIMS, len(VICTIMS))):
            with work.started("lowlight", "train") as client:
                wait_for(lambda: cluster.processes("ray::RayTrainWorker"), client)
                before = work.epochs_done()
                wait_for(lambda before=before: work.epochs_done() > before, client)
                [target] = cluster.processes("-m pipeline train" if victim == "driver" else "ray::RayTrainWorker")[-1:]
                await_upload(store) if number % 2 else time.sleep(rng.uniform(0, 1))
                workers = cluster.processes("ray::RayTrainWorker")
                target.kill()
                if victim == "node":
                    cluster.kill_node()
                    cluster.add_node()
                elif victim == "cluster":
                    cluster.kill()
                    cluster.start()
                elif victim == "driver":
                    client.wait(600)
                wait_for(lambda workers=workers: all(map(has_ended, workers)))
                rows.append((victim, "checkpoint upload" if number % 2 else "random moment", work.epochs_done()))
        work.run("lowlight", "train")
        tracked, weights = work.tracked("goi-yolo"), folder / "outputs/goi-yolo/model.safetensors"
        disturbed = weights.read_bytes()
        work.run("lowlight", "train", "--fresh", "--in-process", OMP_NUM_THREADS="1")
    print(*rows, Counter(row[:2] for row in rows), sep="\n")
    assert [row[2] for row in rows] == sorted({row[2] for row in rows})
    assert tracked == [("FINISHED", [*range(1, EPOCHS + 1)])]
    assert weights.read_bytes() == disturbed
