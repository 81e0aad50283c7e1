"""The training step and all the state that it changes. Nothing in a step waits for the host."""

import copy
from collections.abc import Callable, Mapping

import numpy as np
import torch
from torch import Tensor, nn

from components.training.batches import send
from components.training.cpu_convolution import use_cpu_gradients
from components.training.layout import Layout
from components.training.optimizers import Muon, NesterovSGD, Optimizer
from components.training.recipe import Recipe
from components.training.replay import Replayed
from components.training.schedule import Rates
from components.training.workers import copy_from_first, sum_over_workers
from models.assigner import Targets
from models.detector import Detector
from models.loss import LOSS_NAMES, detection_loss

_LARGEST_GRADIENT_NORM = 10.0


def _statistics(network: nn.Module) -> list[Tensor]:
    return [buffer for name, buffer in network.named_buffers() if ".running_" in name and "enhancer" not in name]


class Learner:
    def __init__(self, detector: Detector, recipe: Recipe, precision: torch.dtype, compiled: bool) -> None:
        self.detector, self.recipe, self.precision = detector.train(), recipe, precision
        self.device = device = next(detector.parameters()).device
        self.layout = layout = Layout(detector)
        self.averaged = copy.deepcopy(detector).eval()
        self.weights, self.averaged_weights = layout.bind(detector), layout.bind(self.averaged)
        self.parameters = [detector.get_parameter(name) for name in layout.shapes]
        self.statistics, self.averaged_statistics = _statistics(detector), _statistics(self.averaged)
        self.sound_statistics = torch.cat(self.statistics)  # as they were after the last finite step

        self.optimizer: Optimizer = (Muon if recipe.name == "fast" else NesterovSGD)(layout, device)
        self.batch_gradient, self.gradient = torch.zeros_like(self.weights), torch.zeros_like(self.weights)
        self.batch_gradients = list(layout.views(self.batch_gradient).values())
        self.batch_sums = torch.zeros(len(LOSS_NAMES) + 1, device=device)  # the losses, then their divisor
        self.loss_sums = torch.zeros(len(LOSS_NAMES) + 1, device=device)  # the losses, then how many batches
        self.updates, self.skipped_in_a_row = torch.zeros((), device=device), torch.zeros((), device=device)
        self.loss_gains = torch.tensor([1, recipe.class_gain, 1.0], device=device)
        self.loss_scale = torch.full((), 256.0 if precision == torch.float16 else 1.0, device=device)

        if compiled:
            torch._dynamo.config.recompile_limit = 64  # one for each image size and number of target slots
        elif device.type == "cpu":
            use_cpu_gradients(detector)

        def prepared(function: Callable) -> Callable:
            return torch.compile(function, fullgraph=True, dynamic=False) if compiled else function

        # Apart, so that a new number of target slots recompiles only the loss.
        self.network, self.loss = prepared(detector), prepared(detection_loss)
        steps: list[Callable] = [self._differentiate, prepared(self._accumulate), prepared(self._update)]
        if device.type == "cuda":
            pool = torch.cuda.graph_pool_handle()
            steps = [Replayed(function, pool) for function in tuple(steps)]
        self._steps = steps

    def learn(self, images: Tensor, targets: Targets) -> None:
        """Add this worker's share of one global batch to the gradient."""
        differentiate, accumulate, _ = self._steps
        differentiate(images, *targets)
        sum_over_workers(self.batch_sums)
        accumulate()

    def update(self, rates: Rates) -> None:
        """Apply the gradient. If it is not finite, every worker skips the step."""
        sum_over_workers(self.gradient)
        self._steps[2](send(np.array(rates), self.device))

    def _differentiate(self, images: Tensor, boxes_xyxy: Tensor, labels: Tensor) -> None:
        with torch.autocast(self.device.type, self.precision, self.precision != torch.float32, cache_enabled=False):
            predictions = self.network(images)
        losses, quality = self.loss(predictions, Targets(boxes_xyxy, labels), self.recipe.least_box_side)
        gradients = torch.autograd.grad(
            (losses * self.loss_gains).sum() * self.loss_scale, self.parameters, materialize_grads=True
        )
        torch._foreach_copy_(self.batch_gradients, gradients)
        self.batch_sums.copy_(torch.cat([losses.detach(), quality[None]]))

    def _accumulate(self) -> None:
        # The gradient is linear in the divisor, so dividing after the backward pass keeps collectives out of it.
        divisor = self.batch_sums[-1:].clamp(min=1)
        self.gradient.addcmul_(self.batch_gradient, self.recipe.batch_size / (divisor * self.loss_scale))
        logged = torch.cat([self.batch_sums[:-1] / divisor, torch.ones_like(divisor)])
        self.loss_sums.add_(torch.where(logged.isfinite().all(), logged, 0))

    def _update(self, rates: Tensor) -> None:
        norm = self.gradient.norm()
        finite = norm.isfinite()
        applies = finite.float()
        self.gradient.nan_to_num_().mul_(torch.where(finite, (_LARGEST_GRADIENT_NORM / (norm + 1e-6)).clamp(max=1), 0))
        self.optimizer.step(self.weights, self.gradient, rates, self.updates + 1, applies)
        self.gradient.zero_()

        sizes = [len(buffer) for buffer in self.statistics]
        statistics = torch.cat(self.statistics)
        statistics = torch.where(finite & statistics.isfinite(), statistics, self.sound_statistics)
        self.sound_statistics.copy_(statistics)
        torch._foreach_copy_(self.statistics, statistics.split(sizes))

        share = (1 - rates[-1]) * applies
        self.averaged_weights.lerp_(self.weights, share)
        averaged_statistics = torch.cat(self.averaged_statistics).lerp(statistics, share)
        torch._foreach_copy_(self.averaged_statistics, averaged_statistics.split(sizes))

        self.updates.add_(applies)
        self.skipped_in_a_row.copy_(torch.where(finite, 0, self.skipped_in_a_row + 1))
        if self.precision == torch.float16:
            self.loss_scale.mul_(torch.where(finite, 2 ** (1 / 2000), 0.5))

    def mean_losses(self) -> dict[str, float]:
        """Since `loss_sums` was last zeroed. This waits for the device."""
        *sums, batches = self.loss_sums.tolist()
        return {name: total / max(batches, 1) for name, total in zip(LOSS_NAMES, sums, strict=True)}

    def agree_on_statistics(self) -> None:
        """Each worker's batch norm sees other images. After this, all hold the same state."""
        buffers = [*self.statistics, *self.averaged_statistics, self.sound_statistics]
        copy_from_first(flat := torch.cat(buffers))
        torch._foreach_copy_(buffers, flat.split([len(buffer) for buffer in buffers]))

    def state(self) -> dict[str, Tensor]:
        """The live tensors, by names that do not depend on the flat layout."""
        parts = {"model": self.detector.state_dict(), "average": self.averaged.state_dict()}
        parts |= {name: self.layout.views(flat) for name, flat in self.optimizer.moments.items()}
        parts["step"] = {"updates": self.updates, "skipped": self.skipped_in_a_row, "loss_scale": self.loss_scale}
        return {f"{part}/{name}": tensor for part, tensors in parts.items() for name, tensor in tensors.items()}

    def restore(self, saved: Mapping[str, Tensor]) -> None:
        for name, tensor in self.state().items():
            tensor.copy_(saved[name])
        self.sound_statistics.copy_(torch.cat(self.statistics))
