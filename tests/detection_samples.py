"""Small models, pictures and noisy detections for the tests of evaluation and serving."""

import hashlib

import cv2
import numpy as np
import torch

from components.data.dataset import Dataset, Sample
from components.evaluation.detections import Detections
from models.architecture import NAMED
from models.detector import Detector
from models.weights import TrainedModel, save_weights

CLASSES = ("cup (small)", "人", "=1+1", "$x^$")
CATEGORY_IDS = (1, 3, 90, 91)


def picture(seed, width=100, height=72):
    coarse = np.random.default_rng(seed).integers(0, 256, (7, 9, 3), np.uint8)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


def png(rgb):
    return cv2.imencode(".png", rgb[..., ::-1])[1].tobytes()


def _spread_scores(conv, _inputs, logits):
    scale = 1 / logits.std((0, 2, 3))
    conv.weight.data *= scale.view(-1, 1, 1, 1)
    conv.bias.data = (conv.bias - logits.mean((0, 2, 3))) * scale - 4


def lively_detector(architecture, seed=0):
    """Untrained, but scaled to some pictures, so that its boxes and scores follow the input."""
    torch.manual_seed(seed)
    detector, hooks = Detector(architecture, len(CLASSES)), []
    for name, module in detector.named_modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            # Nearly linear activations keep a random network from magnifying rounding errors.
            module.momentum = 1.0
            module.weight.data.fill_(0.5)
            module.bias.data.fill_(1)
        elif name.endswith("class_output"):
            hooks.append(module.register_forward_hook(_spread_scores))
        elif name.endswith("box_output"):
            module.bias.data = -torch.arange(16.0).repeat(4)
        elif name.endswith(".offset"):
            module.weight.data.normal_(std=0.1)
    with torch.no_grad():
        detector.train()(torch.from_numpy(np.stack([picture(n, 96, 96) for n in range(4)])).permute(0, 3, 1, 2) / 255)
    for hook in hooks:
        hook.remove()
    return detector.eval()


def write_model(path, name="goi-yolo", seed=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    save_weights(path, TrainedModel(name, lively_detector(NAMED[name], seed), CLASSES, CATEGORY_IDS, 96))
    return path


def sample(name, boxes=(), labels=(), crowd=None, size=(640, 480), digest="", **more):
    flags = np.zeros(len(labels), bool) if crowd is None else np.array(crowd, bool)
    return Sample(name, digest, *size, np.array(boxes, float).reshape(-1, 4), np.array(labels, np.int64), flags, **more)


def labelled(samples):
    return Dataset("made-up", CLASSES, CATEGORY_IDS, tuple(samples), None)


def pictured(images):
    """A dataset of these RGB pictures, with no labels."""
    files = {f"{number}.png": png(image) for number, image in enumerate(images)}
    samples = [
        sample(name, size=image.shape[1::-1], digest=hashlib.sha256(encoded).hexdigest())
        for (name, encoded), image in zip(files.items(), images, strict=True)
    ]
    return Dataset("made-up", CLASSES, CATEGORY_IDS, tuple(samples), lambda wanted: files[wanted.name])


def _boxes(random, count):
    corners = random.uniform(0, 300, (count, 2))
    return np.hstack(
        [corners, corners + np.exp(random.uniform(2, 5.5, (count, 1))) * random.uniform(0.7, 1, (count, 2))]
    )


def scenes(seed, count=40):
    """Objects of every size, crowd regions, background images, and a last class that never appears."""
    random = np.random.default_rng(seed)
    samples = []
    for number in range(count):
        objects = random.integers(0, 7)
        attributes = {"lighting": str(random.choice(["low", "=weak"]))} if number % 5 else {}
        labels, crowd = random.integers(0, 3, objects), random.random(objects) < 0.12
        samples.append(sample(str(number), _boxes(random, objects), labels, crowd, attributes=attributes))
    return labelled(samples)


def noisy_detections(dataset, seed, noise=0.08):
    """Two tries at each object and some false alarms, with tied scores. One image is past COCO's 100 a class."""
    random = np.random.default_rng(seed)
    parts = []
    for position, each in enumerate(dataset.samples):
        tries, alarms = np.repeat(each.boxes_xyxy, 2, 0), 450 if position == 1 else 4
        sides = np.tile(tries[:, 2:] - tries[:, :2], 2)
        tries = tries + sides * random.normal(0, noise, tries.shape).clip(-0.45, 0.45)
        boxes = np.vstack([tries, _boxes(random, alarms)]).astype(np.float32)
        scores = np.r_[random.uniform(0.1, 1, len(tries)), random.uniform(0.01, 0.6, alarms) ** 2].round(2)
        labels = np.r_[np.repeat(each.labels, 2), random.integers(0, len(CLASSES), alarms)]
        parts.append(Detections(np.full(len(boxes), position), boxes, scores.astype(np.float32), labels))
    return Detections.concatenate(parts)


def coco_results(detections, image_ids, category_ids=CATEGORY_IDS):
    rows = zip(*(column.tolist() for column in vars(detections).values()), strict=True)
    return [
        {"image_id": image_ids[image], "category_id": category_ids[label], "bbox": [x, y, r - x, b - y], "score": score}
        for image, (x, y, r, b), score, label in rows
    ]


def pycocotools_evaluation(truth, results):
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    reference = COCO()
    reference.dataset = {"info": {}} | truth
    reference.createIndex()
    evaluation = COCOeval(reference, reference.loadRes([dict(entry) for entry in results]), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return evaluation
