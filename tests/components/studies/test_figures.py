import cv2
import numpy as np
import pytest
import torch
from numpy.lib.stride_tricks import sliding_window_view
from scipy import stats

from components.errors import UserError
from components.studies.catalogue import STUDIES
from components.studies.image_quality import enhancer_quality, paired_files, psnr, read_pairs, ssim
from components.studies.noise import difference
from models.complexity import complexity
from models.detector import Detector


def printed_sizes():
    sizes = {}
    for study in STUDIES.values():
        for row in study.own_rows:
            for column, printed in zip(study.columns, row.printed, strict=True):
                if column.endswith("parameters"):
                    sizes.setdefault(row.architecture, []).append((column, printed, f"{study.name}: {row.label}"))
    return sizes


def test_each_row_is_the_network_whose_size_the_paper_printed():
    for architecture, claims in printed_sizes().items():
        counts = complexity(Detector(architecture, 12), 32)
        for column, printed, row in claims:
            ours = counts.parameters + counts.enhancer_parameters * (column == "all_parameters")
            assert ours / 1e6 == pytest.approx(printed, abs=0.008), row


@pytest.mark.parametrize("seed", range(5))
def test_intervals_are_scipys(seed):
    random = np.random.default_rng(seed)
    first, second, fewer = random.normal(70, 1, 4), random.normal(69, 2, 4), random.normal(69, 2, 2)
    for ours, theirs in (
        (difference(first, fewer), stats.ttest_ind(first, fewer, equal_var=False)),
        (difference(first, second, paired=True), stats.ttest_rel(first, second)),
    ):
        assert (ours.value - ours.margin, ours.value + ours.margin) == pytest.approx(theirs.confidence_interval())


@pytest.mark.parametrize(
    ("values", "reference", "verdict"),
    [
        ([71.3, 70.1, 72.0], [70.9, 69.5, 71.0], "within the noise"),
        ([75.0, 75.2, 75.1], [70.9, 70.5, 71.0], "better"),
        ([60.0, 60.2], [70.9, 70.5], "worse"),
        ([0.0, 0.0], [0.0, 0.0], "within the noise"),
        ([99.0], [1.0, 1.1], "one run: noise unknown"),
    ],
)
def test_verdicts(values, reference, verdict):
    assert difference(values, reference).verdict == verdict


def test_psnr_and_ssim_follow_their_definitions():
    random = np.random.default_rng(0)
    reference = random.integers(0, 200, (20, 26, 3), np.uint8)
    picture = reference // 2 + random.integers(0, 40, reference.shape, np.uint8)
    assert psnr(picture, reference) == pytest.approx(10 * np.log10(255**2 / np.mean((picture - 1.0 * reference) ** 2)))
    bell = np.exp(-(np.arange(-5, 6) ** 2) / (2 * 1.5**2))
    weights = np.outer(bell, bell).ravel() / bell.sum() ** 2
    scores = []
    for x, y in zip(
        *(sliding_window_view(p, (11, 11), (0, 1)).reshape(-1, 121) for p in (picture, reference)), strict=True
    ):
        (var_x, both), (_, var_y) = np.cov(x, y, aweights=weights, bias=True)
        mean_x, mean_y, c1, c2 = weights @ x, weights @ y, 2.55**2, 7.65**2
        scores.append(
            (2 * mean_x * mean_y + c1) * (2 * both + c2) / (mean_x**2 + mean_y**2 + c1) / (var_x + var_y + c2)
        )
    assert ssim(picture, reference) == pytest.approx(np.mean(scores))


def test_pairs_are_matched_by_name(tmp_path):
    dark = np.random.default_rng(0).integers(0, 100, (16, 16, 3), np.uint8)
    for name, picture in {"Low/a.png": dark, "high/a.bmp": 2 * dark, "high/spare.png": dark}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        cv2.imwrite(str(tmp_path / name), picture)
    (tmp_path / "Low/._a.png").write_bytes(b"a resource fork")
    quality = enhancer_quality(lambda images: 2 * images, read_pairs(paired_files(tmp_path)), torch.device("cpu"))
    assert quality == pytest.approx({"psnr": 100, "ssim": 1})
    cv2.imwrite(str(tmp_path / "Low/b.png"), dark)
    with pytest.raises(UserError, match=r"b\.png has no reference"):
        paired_files(tmp_path)
