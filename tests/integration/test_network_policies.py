"""Who may connect to whom, by Kubernetes' rules for NetworkPolicies. Nothing here opens a connection."""

from ipaddress import ip_address, ip_network
from itertools import permutations
from typing import NamedTuple

import pytest

from tests.kuberay import pods
from tests.manifests import of_kind, rendered
from tests.servers import require

pytestmark = pytest.mark.cluster

ANY_PORT = 41234
PORTS = {80, 443, 5000, 5432, 6379, 6443, 8265, 8333, 8443, 8888, 18333, ANY_PORT}


class Peer(NamedTuple):
    namespace: str | None  # None outside the pod network
    labels: dict
    address: str = "10.244.0.7"


OPERATOR = {"app.kubernetes.io/component": "kuberay-operator"}
CLIENT = {"lowlight/client": "true"}
OTHERS = {
    "operator": Peer("kuberay", OPERATOR),
    "client": Peer("lowlight", CLIENT),
    "unlabelled": Peer("lowlight", {}),
    "neighbour": Peer("default", OPERATOR | CLIENT | {"lowlight/role": "ray-head"}),
    "outside": Peer(None, {}, "203.0.113.9"),  # the API server is such an address
}


def selects(selector, labels):
    tests = {"Exists": lambda term: term["key"] in labels, "In": lambda term: labels.get(term["key"]) in term["values"]}
    terms = selector.get("matchExpressions", [])
    return selector.get("matchLabels", {}).items() <= labels.items() and all(tests[t["operator"]](t) for t in terms)


def matches(entry, peer):
    if "ipBlock" in entry:
        return ip_address(peer.address) in ip_network(entry["ipBlock"]["cidr"])
    spaces = entry.get("namespaceSelector", {"matchLabels": {"kubernetes.io/metadata.name": "lowlight"}})
    in_space = peer.namespace and selects(spaces, {"kubernetes.io/metadata.name": peer.namespace})
    return in_space and selects(entry.get("podSelector", {}), peer.labels)


def permits(policies, direction, pod, peer, port, protocol):
    own = [each for each in policies if direction in each["policyTypes"] and selects(each["podSelector"], pod.labels)]
    if pod.namespace != "lowlight" or not own:
        return True
    for rule in (rule for policy in own for rule in policy.get(direction.lower(), [])):
        entries = rule.get("from" if direction == "Ingress" else "to")
        ports = [(each["port"], each.get("protocol", "TCP")) for each in rule.get("ports", [])]
        if (not entries or any(matches(entry, peer) for entry in entries)) and (not ports or (port, protocol) in ports):
            return True
    return False


@pytest.mark.parametrize("overlay", ["cpu-small", "gpu"])
def test_only_the_needed_connections_are_open(overlay, missing):
    require(missing, "kubectl")
    documents = rendered(overlay)
    policies = [each["spec"] for each in of_kind(documents, "NetworkPolicy")]
    labels = [pod["metadata"]["labels"] for pod in pods(documents).values()]
    ours = {each["lowlight/role"].removeprefix("ray-"): Peer("lowlight", each) for each in labels}

    def connects(source, target, port, protocol="TCP"):
        leaves = permits(policies, "Egress", source, target, port, protocol)
        return leaves and permits(policies, "Ingress", target, source, port, protocol)

    expected = {
        ("head", "worker"): PORTS,
        ("worker", "head"): PORTS,
        ("operator", "head"): {8265},
        ("submitter", "head"): {8265},
        ("client", "head"): {8265},
        ("head", "mlflow"): {5000},
        ("client", "mlflow"): {5000},
        ("mlflow", "postgres"): {5432},
    }
    elsewhere = ("operator", "neighbour", "outside")
    expected |= {("head", target): {443, 6443, 8443} for target in elsewhere}
    if overlay == "cpu-small":
        expected |= {(source, "s3"): {8333} for source in ("head", "worker", "mlflow", "client")}
    else:
        expected |= {(source, target): {443} for source in ("worker", "mlflow") for target in elsewhere}

    peers = ours | OTHERS
    found = {
        (source, target): ports
        for source, target in permutations(peers, 2)
        if source in ours or target in ours
        if (ports := {port for port in PORTS if connects(peers[source], peers[target], port)})
    }
    assert found == expected
    assert connects(ours["worker"], ours["worker"], ANY_PORT)
    assert connects(OTHERS["client"], OTHERS["outside"], 443)
    names = Peer("kube-system", {"k8s-app": "kube-dns"})
    assert all(connects(pod, names, 53, protocol) for pod in ours.values() for protocol in ("UDP", "TCP"))

    for service in of_kind(documents, "Service"):
        assert service["spec"]["selector"].items() <= ours[service["metadata"]["name"]].labels.items()
