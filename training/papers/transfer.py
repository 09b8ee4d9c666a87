"""Starts a network from ImageNet weights, wherever their shapes fit."""

from pathlib import Path

from safetensors.torch import load_file
from torch import Tensor, nn

from training.nets.mobilenet import Unit

REPOSITORY = "timm/mobilenetv3_small_100.lamb_in1k"
_NORM_OF = {"conv_stem": "bn1", "conv": "bn1", "conv_pw": "bn1", "conv_dw": "bn2", "conv_pwl": "bn3"}
_NORM_IN_FIRST_BLOCK = {"conv_dw": "bn1", "conv_pw": "bn2"}


def imagenet_weights(file: Path | None) -> dict[str, Tensor]:
    if file is None:
        from huggingface_hub import hf_hub_download

        file = Path(hf_hub_download(REPOSITORY, "model.safetensors"))
    return load_file(file)


def transfer(net: nn.Module, weights: dict[str, Tensor]) -> list[nn.Parameter]:
    """Give each convolution the earliest unused one of its shape, with its normalisation. Returns what was filled."""
    unused = sorted(name.removesuffix(".weight") for name, weight in weights.items() if weight.dim() == 4)
    norms = {unit[0]: unit[1] for unit in net.modules() if isinstance(unit, Unit)}
    filled: list[nn.Parameter] = []

    def fill(module: nn.Module, source: str) -> None:
        module.load_state_dict({key: weights[f"{source}.{key}"] for key in module.state_dict()})
        filled.extend(module.parameters())

    for module in net.modules():
        if not isinstance(module, nn.Conv2d):
            continue
        for source in unused:
            block, _, role = source.rpartition(".")
            if weights[f"{source}.weight"].shape == module.weight.shape and (role in _NORM_OF) == (module in norms):
                unused.remove(source)
                fill(module, source)
                if module in norms:
                    norm = (_NORM_IN_FIRST_BLOCK if block == "blocks.0.0" else _NORM_OF)[role]
                    fill(norms[module], f"{block}.{norm}".lstrip("."))
                break
    return filled
