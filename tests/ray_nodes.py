"""Runs a Ray cluster on this machine: `python ray_nodes.py FOLDER PORT HEAD_CPUS`, then `add` or `remove` a line."""

import os
import sys
from pathlib import Path

from ray.cluster_utils import Cluster

folder, port, head_cpus = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
cluster, nodes = Cluster(), []


def add(name, **options):
    # As each machine has a disk of its own. A node would otherwise replace the job's folder under the other.
    os.environ["XDG_CACHE_HOME"], options["runtime_env_dir_name"] = str(folder / f"cache-{name}"), f"uploads-{name}"
    nodes.append(cluster.add_node(object_store_memory=80 << 20, dashboard_agent_listen_port=0, **options))


add("head", num_cpus=head_cpus, include_dashboard=True, dashboard_port=port)
for line in sys.stdin:
    if line == "add\n":
        add("worker", num_cpus=1)
    else:
        cluster.remove_node(nodes.pop(), allow_graceful=False)
    with (folder / "done").open("a") as done:
        done.write(line)
