import shutil
from itertools import count

import cv2
import pytest
from mlflow import MlflowClient
from mlflow.utils.file_utils import local_file_uri_to_path

from components.errors import UserError
from pipeline.registry.decisions import history

WRITES = [
    name for name in vars(MlflowClient) if name.startswith(("create_", "set_", "delete_", "log_model_", "finalize_"))
]


@pytest.fixture
def two(bench):
    """Version 1 is the champion, and version 2 a better challenger."""
    bench.add("a", 12)
    bench.add("b", 16)
    return bench


def repeated(bench, *command, status=0):
    output, before = bench.run(*command, status=status), bench.state()
    bench.run(*command, status=status)
    assert bench.state() == before
    return output


def test_a_refusal_is_recorded_once_and_force_keeps_the_objections(two):
    before = two.state()
    two.run("promote", "--dry-run")
    assert two.state() == before
    repeated(two, "promote")
    two.run("promote", "challenger")
    assert two.registry.aliases() == {"champion": 2}
    assert "worse than the champion" in repeated(two, "promote", "v1", status=3)
    with pytest.raises(UserError, match="needs a reason"):
        two.run("promote", "1", "--force", "--reason", " ")
    repeated(two, "promote", "1", "--force", "--reason", 'it\'s "faster"')
    assert two.decisions()[1:] == [(2, 2, "promoted", 1), (3, 1, "refused", 2), (4, 1, "forced", 2)]
    forced = history(two.registry)[-1]
    assert forced.reason == 'it\'s "faster"' and "worse" in forced.objections[0]


def test_images_that_either_model_saw_are_left_out(bench):
    bench.add("a", 12)
    bench.split(range(5, 26))
    bench.add("b", 16)
    assert "only 4 of the 9 validation images" in bench.run("promote", status=3)
    bench.split(range(2))
    bench.run("promote", "--set", "registry.gate.min_images=4")
    evidence = history(bench.registry)[-1].evidence
    assert (evidence["images"], evidence["left_out"]) == (4, 24)


@pytest.mark.parametrize(("similarity", "left_out"), [(0.47, 8), (1, 0)])
def test_training_images_are_known_again_after_the_dataset_is_exported_anew(bench, similarity, left_out):
    bench.add("a", 12)
    pictures = [bench.dataset.image(sample) for sample in bench.dataset.samples]
    bench.download({f"{at}.jpg": cv2.imencode(".jpg", rgb[..., ::-1])[1].tobytes() for at, rgb in enumerate(pictures)})
    bench.split([0, 1, 28, 29])
    bench.add("b", 16)
    bench.run("promote", "--set", f"split.similarity={similarity}")
    assert history(bench.registry)[-1].evidence["left_out"] == left_out


def test_rollback_goes_back_one_promotion_however_often_it_is_run(two):
    with pytest.raises(UserError, match="no champion before"):
        two.run("rollback")
    with pytest.raises(UserError, match="never the champion"):
        two.run("rollback", "2")
    two.run("promote")
    two.add("c", 20)
    two.run("promote")
    repeated(two, "rollback")
    assert two.registry.aliases() == {"champion": 2}
    # A scheduled pipeline must not undo the rollback.
    assert "has been replaced" in two.run("register", "c")
    two.run("promote")
    assert two.registry.aliases() == {"champion": 2}
    repeated(two, "rollback", "1")
    assert two.registry.aliases() == {"champion": 1}
    two.run("promote", "3")
    two.run("rollback")
    assert two.registry.aliases() == {"champion": 1}


def test_changes_made_in_mlflow_are_respected(two):
    client, name = two.registry.client, two.registry.name
    client.set_registered_model_alias(name, "champion", "2")
    repeated(two, "rollback")
    assert two.registry.aliases() == {"champion": 1}
    two.run("promote", "2")
    client.delete_model_version(name, "1")
    with pytest.raises(UserError, match="version 1, was deleted"):
        two.run("rollback")


def test_without_data_only_force_promotes_and_rollback_still_works(two):
    shutil.rmtree(two.workspace.data)
    named = "--set", f"registry.name={two.registry.name}"
    with pytest.raises(UserError, match="shards is missing"):
        two.run("promote", *named)
    assert "the gate could not run" in two.run("promote", "--force", "--reason", "urgent", *named)
    two.run("rollback", *named)
    assert two.decisions()[1:] == [(2, 2, "forced", 1), (3, 1, "restored", 2), (3, 2, "rolled back", 1)]


def test_a_version_whose_files_are_gone_never_becomes_the_champion(two):
    two.run("promote")
    shutil.rmtree(local_file_uri_to_path(two.registry.client.get_model_version_download_uri(two.registry.name, "1")))
    for command in (["rollback"], ["promote", "1", "--force", "--reason", "urgent"]):
        with pytest.raises(UserError, match="/1"):
            two.run(*command)
    assert two.registry.aliases() == {"champion": 2}


class Killed(BaseException):
    pass


def killed_after(writes, bench, command):
    """Run the command until it has changed MLflow `writes` times. Returns whether it was cut short."""
    done = count()

    def mortal(method):
        def call(*arguments, **options):
            if next(done) >= writes:
                raise Killed
            return method(*arguments, **options)

        return call

    with pytest.MonkeyPatch.context() as patch:
        for name in WRITES:
            patch.setattr(MlflowClient, name, mortal(getattr(MlflowClient, name)))
        try:
            bench.run(*command)
        except Killed:
            return True
    return False


@pytest.mark.cluster
def test_a_kill_between_any_two_writes_is_mended_by_the_same_command(new_bench):
    for writes in count(1):
        bench = new_bench()
        bench.evaluated("a", 12)
        bench.evaluated("b", 16)
        cuts = []
        for command, champion in ((["register", "a"], 1), (["register", "b"], 1), (["promote"], 2), (["rollback"], 1)):
            cuts.append(killed_after(writes, bench, command))
            bench.run(*command)
            assert bench.registry.aliases()["champion"] == champion
        aliases, tags, versions = bench.state()
        assert (list(aliases), tags, list(versions)) == (["champion"], {}, [1, 2])
        assert not any("lowlight.pending" in own_tags for own_tags, _, _ in versions.values())
        assert [action for _, _, action, _ in bench.decisions()] == ["first", "promoted", "restored", "rolled back"]
        experiment = bench.registry.client.get_experiment_by_name(bench.registry.name).experiment_id
        assert len(bench.registry.client.search_logged_models([experiment])) == 2
        if not any(cuts):
            break
    assert writes > 8


def test_a_killed_promotion_is_on_record_only_if_it_happened(two):
    assert killed_after(1, two, ["promote"])
    with pytest.raises(UserError, match="no champion before"):
        two.run("rollback")
    assert len(two.decisions()) == 1
    assert killed_after(2, two, ["promote"])
    two.run("rollback")
    assert two.decisions()[1:] == [(2, 2, "promoted", 1), (3, 1, "restored", 2), (3, 2, "rolled back", 1)]
