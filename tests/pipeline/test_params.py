import re
from dataclasses import asdict
from pathlib import Path

import pytest

from components.errors import UserError
from models.architecture import NAMED
from pipeline.params import Params, flattened, load_params, section_of
from pipeline.schema import parse_yaml

SHIPPED = Path(__file__).parents[2] / "params.yaml"


@pytest.fixture
def load(tmp_path):
    def load(text, *overrides):
        (tmp_path / "params.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_params(tmp_path / "params.yaml", list(overrides))

    return load


def test_the_shipped_file_holds_every_key_at_its_default_with_a_comment():
    assert load_params(SHIPPED, []) == Params()
    assert set(flattened(asdict(Params()))) <= set(flattened(parse_yaml(SHIPPED.read_text(), "")))
    assert not [line for line in SHIPPED.read_text().splitlines() if re.fullmatch(r"[^#]+: [^#]+", line)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_people_type_it(load, encoding):
    text = "data:\r\n  split: 8:1:1\r\n  source: C:\\night\\données\r\nmodels: [Dark-YOLO, YOLOv8n]\r\n"
    text += (
        "train:\r\n  learning_rate: 1e-3\r\n  recipe: Paper\r\n  epochs: '20'\r\n  compile: off\r\n  workers: AUTO\r\n"
    )
    params = load(text.encode(encoding))
    assert (params.data.split, params.data.source) == ("8:1:1", "C:\\night\\données")
    assert (params.train.learning_rate, params.train.recipe, params.train.epochs) == (0.001, "paper", 20)
    assert (params.train.compile, params.train.workers) == (False, "auto")
    assert params.architecture("Dark-YOLO") == NAMED["dark-yolo"]
    assert params.model_names("dark-yolo") == ("Dark-YOLO",)  # DVC names the outputs' folder as it was typed


def test_overrides_reach_any_key(load):
    params = load("", "train.epochs=3", "models=[mine]", "variants.mine.beta=0.5", "data.source=a #1: b", "seed=7")
    assert (params.train.epochs, params.models, params.data.source, params.seed) == (3, ("mine",), "a #1: b", 7)
    assert params.architecture("mine").beta == 0.5


@pytest.mark.parametrize("setting", ["tune.hours=0.5", " tune = {hours: 0.5}"])
def test_the_section_of_a_setting_is_the_one_that_it_changes(load, setting):
    assert getattr(load("", setting), section_of(setting)).hours == 0.5


def test_a_variant_switches_one_part(load):
    params = load("variants:\n  plain: {base: Dark-YOLO, enhancer: None}\n")
    assert asdict(params.architecture("plain")) == asdict(NAMED["dark-yolo"]) | {"enhancer": "none"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("train: {epoch: 3}", "Unknown key train.epoch. Did you mean epochs?"),
        ("epochs: 3", "Did you mean train.epochs?"),
        ("train.epochs: 3", "as an indented key under `train:`"),
        ("train: {image_size: 100}", "multiple of 32, such as 96 or 128"),
        ("train: {epochs: 2.5}", "train.epochs is 2.5; expected a valid integer or 'auto'"),
        ("train: {epochs: true}", "train.epochs cannot be true"),
        ("train:\n  epochs:", "train.epochs is empty"),
        ("train:\n  learning_rate: 0,01", "train.learning_rate is '0,01'"),
        ("train: {learning_rate: .nan}", "train.learning_rate"),
        ("train: {recipe: quick}", "expected 'fast' or 'paper'"),
        ("train: 5", "train must hold keys"),
        ("models: [darkyolo]", "Did you mean dark-yolo?"),
        ("models: dark-yolo", "expected a list of names, in square brackets"),
        ("augment: {train: {gamma: [2]}}", "augment.train.gamma is [2]; expected a list of 2 numbers"),
        ("models: []", "models is empty"),
        ("models: [yolov8n, YOLOv8n]", "named twice"),
        ("variants: {x: {groups: 3}}", "variants.x.groups must divide"),
        ("variants: {x: {poolng: aspp}}", "Did you mean pooling?"),
        ("variants: {../x: {}}", "a name takes"),
        ("seed: 1\nseed: 2", 'line 2, is not valid YAML: found duplicate key "seed"'),
        ("train:\n\tepochs: 3", "line 2"),
        ("- 1", "must hold keys and values"),
    ],
)
def test_a_mistake_gets_a_message_that_names_it(load, text, message):
    with pytest.raises(UserError, match=re.escape(message)):
        load(text)
