"""A copy of a network for inference, with each BN layer folded into the convolution before it."""

import copy

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

from tsda.models.tsn import TSN


@torch.no_grad()
def folded(network: TSN, crop: int) -> TSN:
    """Or `network` itself if the two differ, as where a convolution also feeds another layer."""
    twin, rng = copy.deepcopy(network.eval()), torch.Generator().manual_seed(0)
    noise = torch.randint(256, (1, 1, twin.planes, crop, crop), generator=rng).to(twin.mean.device)
    pairs: list[tuple[nn.Conv2d, str]] = []
    made: list[tuple[nn.Conv2d, Tensor]] = []
    names = {layer: name for name, layer in twin.named_modules()}

    def note(layer: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        if type(layer) is nn.Conv2d:
            made[:] = [(layer, output)]
        elif isinstance(layer, nn.BatchNorm2d) and made and inputs[0] is made[0][1]:
            pairs.append((made[0][0], names[layer]))

    hooks = [layer.register_forward_hook(note) for layer in names]
    expected = twin(noise).taps[-1]
    for hook in hooks:
        hook.remove()
    for conv, name in pairs:
        bn = twin.get_submodule(name)
        statistics = bn.running_mean, bn.running_var, bn.eps, bn.weight, bn.bias
        conv.weight, conv.bias = fuse_conv_bn_weights(conv.weight, conv.bias, *statistics)  # type: ignore[arg-type]
        bn.forward = getattr(bn, "act", nn.Identity()).forward  # timm's BN may hold the activation.
    error = (twin(noise).taps[-1] - expected).norm()
    return twin if error <= 0.01 * expected.norm() else network
