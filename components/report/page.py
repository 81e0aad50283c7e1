"""The report as one HTML page, with no script and nothing to fetch."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from components.evaluation.metric_names import METRIC_NAMES
from components.report import charts, curves, tables
from components.report.contents import Contents
from components.report.enhancement import SEARCHED, STRIDE, enhancements
from components.report.gallery import gallery

FORMAT_VERSION = 1
FEW_OBJECTS = 30
# Okabe and Ito's colours, which stay apart for colour-blind readers. Later models take them again, dashed.
_COLOURS = ("#0b7fc4", "#e0700b", "#009e73", "#cc79a7", "#c9a400", "#56b4e9", "#8c6d5a")
_DASHES = ("none", "8 4", "2 4", "10 4 2 4")


def _points(score: float, sign: str = "") -> str:
    return f"{round(100 * score, 1) + 0.0:{sign}.1f}".replace("-", "−")


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}{'es' if noun.endswith('s') else 's'}"


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("components.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"points": _points, "counted": _counted, "commas": "{:,}".format, "short": "{:g}".format}
    environment.globals |= {"zip": zip, "margins": (charts.LEFT, charts.TOP, charts.RIGHT, charts.BOTTOM)}
    return environment


def render(contents: Contents) -> str:
    models = contents.models
    classes = tables.largest_positions(models[0].results["test"]["classes"], tables.MOST_CLASSES)
    pens = [(_COLOURS[at % len(_COLOURS)], _DASHES[at // len(_COLOURS) % len(_DASHES)]) for at in range(len(models))]
    page = _environment().get_template("page.html")
    return page.render(
        **vars(contents),
        format_version=FORMAT_VERSION,
        metric_names=METRIC_NAMES,
        few_objects=FEW_OBJECTS,
        pens=pens,
        standing=tables.standing(contents),
        cost_charts=curves.accuracy_against_latency(models),
        learning=curves.learning_curves(models),
        rate_charts=[curves.precision_recall(models), curves.confidence_curve(models)],
        class_charts=[curves.precision_recall(models, label) for label in classes],
        confusions=[tables.confusion(model) for model in models],
        slice_tables=tables.slice_tables(models),
        sweeps=[curves.lighting_sweep(models, kind) for kind in curves.PAPER_MAP50],
        gallery=gallery(contents.test, models),
        enhancements=enhancements(contents.test, models),
        searched=SEARCHED,
        stride=STRIDE,
    )
