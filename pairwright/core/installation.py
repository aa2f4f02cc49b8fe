"""What this installation can use: its cores, and its optional libraries."""

import json
import os
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit

from pairwright.core.errors import InputError

_SLIM = "pairwright-slim"
_MODULES_OF_EXTRAS = {
    "full": (  # Only the slim package lacks these.
        "accelerate", "datasets", "gguf", "onnx", "peft", "safetensors", "sentence_transformers", "torch",
        "transformers",
    ),
    "serve": ("fastapi", "uvicorn"),
    "qlora": ("bitsandbytes",),
    "ray": ("ray",),
    "vllm": ("vllm",),
}  # fmt: skip
EXTRA_OF = {module: extra for extra, modules in _MODULES_OF_EXTRAS.items() for module in modules}


def has_torch() -> bool:
    """A bare torch, as another program may have installed it, is not enough."""
    return all(map(find_spec, ("torch", "transformers", "sentence_transformers")))


def require(what: str, *modules: str, otherwise: str = "") -> None:
    """`what` needs these modules. `otherwise` says how to do without."""
    for module in modules:
        if not find_spec(module):
            advice = f"{otherwise} {how_to_install(EXTRA_OF[module])}".lstrip()
            raise InputError(f"{what} needs {module}, which is not installed. {advice}")


def how_to_install(extra: str) -> str:
    """A sentence that ends in the command.

    Neither package is published, so their bare names could fetch a stranger's. The command names the folder,
    wheel or git URL from which this one was installed, which pip has recorded (PEP 610).
    """
    from importlib.metadata import distributions  # These two are slow to import.
    from urllib.request import url2pathname

    found = next((each for name in (_SLIM, "pairwright") for each in distributions(name=name)), None)
    name = found.name if found else "pairwright"
    origin = json.loads((found and found.read_text("direct_url.json")) or "{}")
    url, inner = origin.get("url", ""), origin.get("subdirectory", "")
    extras = "" if extra == "full" and name != _SLIM else f"[{extra}]"
    if url and ("vcs_info" in origin or not url.startswith("file:")):
        if vcs := origin.get("vcs_info"):
            url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
        fragment = f"#subdirectory={inner}" if inner else ""
        return f'To install it, run: pip install "{name}{extras} @ {url}{fragment}"'
    if url and (path := Path(url2pathname(urlsplit(url).path), inner)).exists():
        editable = "-e " if origin.get("dir_info", {}).get("editable") else ""
        return f'To install it, run: pip install {editable}"{path}{extras}"'
    folder = "./slim" if name == _SLIM else "."
    return f'To install it, run this in a clone of pairwright: pip install "{folder}{extras}"'


def usable_cores() -> int:
    """Every core, unless OMP_NUM_THREADS allows fewer."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(max(int(limit), 1), cores) if limit.isdecimal() else cores
