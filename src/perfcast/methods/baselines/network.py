"""The deep network of Malakar et al., and their transfer learning."""

from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from perfcast.methods.baselines.forms import DenseLayers
from perfcast.methods.baselines.min_max import MinMaxRegressor
from perfcast.methods.common.devices import Device
from perfcast.methods.common.forms import Chain, Form
from perfcast.support.arrays import Floats
from perfcast.support.errors import optional_import

if TYPE_CHECKING:
    import torch

BLOCKS = 3
DROPOUT = 0.2
BATCH_SIZE = 512
ADAM: dict[str, Any] = {"lr": 1e-3, "beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "weight_decay": 0}  # its defaults
FROZEN_LAYERS = 2


@dataclass(eq=False, repr=False)
class DeepNetworkRegressor(MinMaxRegressor):
    """`dnn`: three blocks of dense layer, dropout and rectifier, trained with Adam. Needs PyTorch.

    `pretrained` is the `form_` of a network fitted on another machine. Training then starts from it,
    with its input scaling, leaves its first two layers as they are, and retrains the third and the output layer.
    """

    width: int = 512
    epochs: int = 100
    device: str = "auto"
    pretrained: Form | None = None
    random_state: int | None = 0

    def _input_scaling(self, x: Floats) -> Form:
        return cast(Chain, self.pretrained).steps[0] if self.pretrained else super()._input_scaling(x)

    def _fit_scaled(self, x: Floats, y: Floats) -> Form:
        optional_import("torch", "torch", "dnn")
        device = Device(self.device)
        layers = device.run(lambda name: self._fit_on(name, x, y))
        self.device_ = device.name
        self.notes_ += device.notes
        return layers

    def _fit_on(self, name: str, x: Floats, y: Floats) -> DenseLayers:
        import torch

        device = torch.device(name)
        seed = int(np.random.default_rng().integers(2**31) if self.random_state is None else self.random_state)
        threads = torch.get_num_threads()
        torch.set_num_threads(1)  # as every other method: studies run many fits side by side
        try:
            with torch.random.fork_rng([device] if device.type == "cuda" else []):
                torch.default_generator.manual_seed(seed)  # torch.manual_seed would reseed all of the caller's GPUs
                if device.type == "cuda":
                    with torch.cuda.device(device):
                        torch.cuda.manual_seed(seed)
                layers = [layer.to(device) for layer in self._layers(x.shape[1])]
                self._train(layers, *(torch.tensor(values, dtype=torch.float32, device=device) for values in (x, y)))
        finally:
            torch.set_num_threads(threads)
        return DenseLayers(
            [layer.weight.detach().cpu().numpy() for layer in layers],
            [layer.bias.detach().cpu().numpy() for layer in layers],
        )

    def _layers(self, inputs: int) -> list["torch.nn.Linear"]:
        import torch

        layers = [torch.nn.Linear(*shape) for shape in pairwise([inputs, *[self.width] * BLOCKS, 1])]
        for layer in layers:  # as Keras, which the paper used, starts them
            torch.nn.init.xavier_uniform_(layer.weight)
            torch.nn.init.zeros_(layer.bias)
        if self.pretrained:
            source = cast(DenseLayers, cast(Chain, self.pretrained).steps[1])
            for place, (layer, weights, biases) in enumerate(zip(layers, source.weights, source.biases, strict=True)):
                layer.load_state_dict({"weight": torch.tensor(weights), "bias": torch.tensor(biases)})
                layer.requires_grad_(place >= FROZEN_LAYERS)
        return layers

    def _train(self, layers: list["torch.nn.Linear"], x: "torch.Tensor", y: "torch.Tensor") -> None:
        import torch
        from torch import nn
        from torch.optim.adam import adam

        blocks = [part for layer in layers[:-1] for part in (layer, nn.Dropout(DROPOUT), nn.ReLU())]
        network = nn.Sequential(*blocks, layers[-1])
        trained = [weights for weights in network.parameters() if weights.requires_grad]
        # The class Adam asks any visible GPU for its stream (PyTorch 2.13), so a failing one would stop the CPU too.
        means, squares = ([torch.zeros_like(weights) for weights in trained] for _ in range(2))
        steps = [torch.tensor(0.0) for _ in trained]
        for _ in range(self.epochs):
            for batch in torch.split(torch.randperm(len(y)).to(x.device), BATCH_SIZE):
                gradients = torch.autograd.grad(nn.functional.mse_loss(network(x[batch])[:, 0], y[batch]), trained)
                with torch.no_grad():
                    adam([*trained], [*gradients], means, squares, [], steps, amsgrad=False, maximize=False, **ADAM)
