import json

import pytest

from components.errors import UserError


def test_versions_are_ranked_on_validation_with_their_cost(bench):
    bench.add("b", 16)
    bench.add("a", 10)
    lines = bench.run("compare").splitlines()
    assert " ".join(lines[1].split()) == "v1 b @champion 100.0 80.0 100.0 6.2 0.00 16.00 16.0 16.0 first champion"
    assert lines[3] == "v1 b @champion leads v2 a @challenger by 30.0 points of validation mAP50-95."
    assert lines[4].startswith("It takes 1.60× the time")
    assert bench.run("compare", "2", f"models:/{bench.registry.name}@champion", "v2").splitlines() == lines


def test_a_version_is_not_set_against_its_own_run(bench):
    client = bench.registry.client
    run_id = client.create_run("0").info.run_id
    bench.evaluated("a", 16, run_id)
    bench.run("register", "a")
    bench.add("b", 10)
    client.set_tag(run_id, "lowlight.data_hash", bench.registry.versions()[1].tags["lowlight.data_hash"])
    client.log_metric(run_id, "val/map50_95", 0.8)
    assert "v1 a @champion leads v2 b" in bench.run("compare", "1", run_id, "2")


def test_scores_on_different_data_are_not_ranked_together(bench):
    bench.add("a", 10)
    bench.split(range(5))
    bench.add("b", 16)
    output = bench.run("compare")
    assert "leads" not in output and "different data do not compare" in output


def test_runs_by_name_id_and_model(bench):
    client, ids = bench.registry.client, []
    experiment = client.create_experiment(bench.registry.name)
    for name, score in (('the "first" one\'s', 0.4), ("twice", 0.2), ("twice", None)):
        ids.append(client.create_run(experiment, tags={"lowlight.data_hash": "same"}, run_name=name).info.run_id)
        for key in ("val/map50", "val/map50_95") if score else ():
            client.log_metric(ids[-1], key, score)
    bench.evaluated("a", 10, ids[1])

    def listed(*arguments):
        return [row["run_id"] for row in json.loads(bench.run("compare", "--json", *arguments))]

    assert listed() == listed("--runs") == ids[:2]
    assert listed(ids[2][:8], "a", 'the "first" one\'s') == ids
    assert "by 20.0 points" in bench.run("compare", *ids)
    with pytest.raises(UserError, match="2 runs match"):
        listed("twice")
    with pytest.raises(UserError, match="neither a version"):
        listed("7")
