"""A network's weights in a saved folder."""

from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import nn

from pairwright.core.errors import first_line


def write_weights(path: Path, module: nn.Module) -> None:
    save_file({name: weight.contiguous() for name, weight in module.state_dict().items()}, path)


def read_weights(path: Path, module: nn.Module) -> None:
    try:
        module.load_state_dict(load_file(path))
    except (SafetensorError, RuntimeError) as error:
        raise ValueError(f"{path.name} cannot be read: {first_line(error)}") from error
