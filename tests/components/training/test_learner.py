import copy

import pytest
import torch
from torch._dynamo.testing import CompileCounter
from torch.nn import functional as F
from torch.utils._python_dispatch import TorchDispatchMode

from components.training.cpu_convolution import _Convolution, use_cpu_gradients
from components.training.layout import Layout
from components.training.learner import Learner
from components.training.optimizers import orthogonalised
from components.training.schedule import Rates
from models.architecture import NAMED
from models.assigner import Targets
from models.detector import Detector
from models.layers import conv_block
from models.loss import detection_loss
from tests.training_support import recipe_for

RATES = Rates(weights=0.01, biases=0.05, momentum=0.9, weight_decay=0.01, average_decay=0.75)


def learner_for(model="yolov8n", recipe="paper", precision=torch.float32):
    torch.manual_seed(0)
    return Learner(Detector(NAMED[model], 2), recipe_for(model, recipe=recipe), precision, compiled=False)


def batch(seed=0):
    images = torch.rand(4, 3, 64, 64, generator=torch.Generator().manual_seed(seed))
    targets = Targets(torch.tensor([[[4.0, 8, 60, 56], [0, 0, 0, 0]]]).repeat(4, 1, 1), torch.ones(4, 2).long())
    return images.contiguous(memory_format=torch.channels_last), targets


def test_the_paper_step_equals_pytorchs_own_sgd_with_accumulation_clipping_and_averaging():
    torch.manual_seed(0)
    reference = Detector(NAMED["yolov8n"], 2).train()
    learner, average = learner_for(), copy.deepcopy(reference.state_dict())
    named = dict(reference.named_parameters())
    groups = [
        {"params": [value for value in named.values() if value.ndim > 1], "weight_decay": 0.01},
        {"params": [value for name, value in named.items() if name.endswith("norm.weight")]},
        {"params": [value for name, value in named.items() if name.endswith("bias")], "lr": 0.05},
    ]
    optimizer = torch.optim.SGD(groups, lr=0.01, momentum=0.9, nesterov=True)
    for seeds in ((0, 1), (2,)):
        for seed in seeds:
            images, targets = batch(seed)
            learner.learn(images, targets)
            losses, quality = detection_loss(reference(images), targets)
            (losses.sum() / quality.clamp(min=1) * len(images)).backward()
        learner.update(RATES)
        torch.nn.utils.clip_grad_norm_(reference.parameters(), 10)
        optimizer.step()
        optimizer.zero_grad()
        live = reference.state_dict()
        average = {name: old.lerp(live[name], 0.25) if old.ndim else old for name, old in average.items()}
    torch.testing.assert_close(learner.detector.state_dict(), reference.state_dict(), atol=2e-4, rtol=1e-3)
    torch.testing.assert_close(learner.averaged.state_dict(), average, atol=2e-4, rtol=1e-3)


@pytest.mark.parametrize("recipe", ["paper", "fast"])
def test_a_step_that_is_not_finite_changes_nothing(recipe):
    learner, (images, targets) = learner_for("goi-yolo", recipe), batch()

    def step(images):
        learner.learn(images, targets)
        learner.update(RATES)
        return {name: value.clone() for name, value in learner.state().items() if "num_batches" not in name}

    before, after = step(images), step(images * torch.nan)
    assert [name for name in before if not torch.equal(before[name], after[name])] == ["step/skipped"]
    assert all(value.isfinite().all() for value in step(images).values())
    assert (learner.updates, learner.skipped_in_a_row) == (2, 0)


def test_half_precision_halves_its_loss_scale_after_an_overflow():
    learner = learner_for(precision=torch.float16)
    scale = learner.loss_scale.item()
    learner.gradient[0] = torch.inf
    learner.update(RATES)
    assert learner.loss_scale == scale / 2


def test_the_enhancer_stays_frozen():
    learner = learner_for("dark-yolo", "fast")
    before = copy.deepcopy(learner.detector.enhancer.state_dict())
    learner.learn(*batch())
    learner.update(RATES)
    for network in (learner.detector, learner.averaged):
        torch.testing.assert_close(network.enhancer.state_dict(), before, rtol=0, atol=0)


@pytest.mark.parametrize("shape", [(2, 16, 144), (2, 64, 16)])
def test_orthogonalising_keeps_directions_and_evens_out_their_lengths(shape):
    torch.manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(shape), full_matrices=False)
    result = left.mT @ orthogonalised(1e-3 * left * torch.logspace(0, -1.3, 16) @ right) @ right.mT
    lengths = result.diagonal(dim1=1, dim2=2)
    torch.testing.assert_close(result, lengths.diag_embed(), atol=1e-4, rtol=0)
    assert lengths.min() > 0.6 and lengths.max() < 1.25


@pytest.mark.parametrize("shape", [(2, 32, 8, 12), (3, 32, 10, 9), (5, 40, 48, 48)])
def test_winograd_gradients_equal_pytorchs(shape):
    torch.manual_seed(0)
    inputs = torch.randn(shape, requires_grad=True), torch.randn(24, shape[1], 3, 3, requires_grad=True)
    outputs = _Convolution.apply(*inputs), F.conv2d(*inputs, padding=1)
    direction = torch.randn_like(outputs[0])
    for ours, expected in zip(*(torch.autograd.grad(output, inputs, direction) for output in outputs), strict=True):
        assert (ours - expected).norm() < 1e-5 * expected.norm()


@pytest.mark.parametrize("options", [{"padding": 0}, {"padding": 1, "padding_mode": "reflect"}, {"padding": 1}])
def test_the_cpu_gradients_leave_every_convolution_the_function_that_it_was(options):
    conv, x = torch.nn.Conv2d(32, 32, 3, bias=False, **options), torch.randn(1, 32, 8, 8)
    expected = conv(x)
    use_cpu_gradients(conv)
    assert torch.equal(conv(x), expected)


def test_a_kernel_of_any_size_leaves_muons_matrices_in_place():
    network = torch.nn.Sequential(conv_block(2, 1, 7), conv_block(1, 4), conv_block(4, 8, 3))
    layout = Layout(network)
    flat = layout.bind(network)
    sizes = [count * rows * columns for count, rows, columns in layout.stacks]
    assert torch.equal(flat[: sum(sizes)][-sizes[-1] :], network[2].conv.weight.permute(0, 2, 3, 1).flatten())


class HostWaits(TorchDispatchMode):
    """Collects what a CUDA graph cannot hold: reading a value, a shape that depends on one, a copy from the host."""

    def __init__(self):
        super().__init__()
        self.found = set()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        waits = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(operation.tags)
        if operation is torch.ops.aten.index.Tensor:
            waits = any(index is not None and index.dtype == torch.bool for index in args[1])
        if waits or operation is torch.ops.aten.lift_fresh.default:
            self.found.add(str(operation))
        return operation(*args, **(kwargs or {}))


def test_the_watch_for_host_waits_sees_each_kind():
    x = torch.ones(3)
    with HostWaits() as watch:
        x.sum().item(), x[x > 0], torch.tensor([1.0])
    assert len(watch.found) == 3


@pytest.mark.parametrize(("model", "recipe"), [("dark-yolo", "fast"), ("goi-yolo", "paper")])
def test_a_step_never_waits_for_the_host(model, recipe):
    learner, inputs, rates = learner_for(model, recipe), batch(), torch.tensor(RATES)
    with HostWaits() as watch:
        learner.learn(*inputs)
        learner._update(rates)
    assert not watch.found


@pytest.mark.parametrize("model", ["dark-yolo", "goi-yolo"])
def test_forward_and_loss_trace_as_one_graph(model):
    detector, counter = Detector(NAMED[model], 2).train(), CompileCounter()

    def forward_and_loss(images, targets):
        return detection_loss(detector(images), targets, 10.0)

    torch._dynamo.reset()
    traced = torch.compile(forward_and_loss, backend=counter, fullgraph=True)
    for seed in (0, 1):
        torch.testing.assert_close(traced(*batch(seed)), forward_and_loss(*batch(seed)))
    assert counter.frame_count == 1
