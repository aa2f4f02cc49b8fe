"""Loading and running a pretrained model without log output, and failing with one clear line."""

from collections.abc import Iterator
from contextlib import contextmanager
from logging import ERROR, getLogger
from pathlib import Path

from pairwright.core.errors import InputError, first_line

_SECONDS_TO_ANSWER = 10

# Only CUDA has an exception class of its own. These are the messages of CUDA, MPS and the CPU.
_OUT_OF_MEMORY = ("out of memory", "can't allocate memory", "not enough memory")


def is_on_disk(model: str) -> bool:
    from huggingface_hub import try_to_load_from_cache

    return Path(model).is_dir() or isinstance(try_to_load_from_cache(model, "config.json"), str)


def hub_answers(model: str) -> bool:
    """By one request. A download tries again for minutes where the hub is blocked."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url
    from huggingface_hub.errors import HfHubHTTPError

    try:
        get_hf_file_metadata(hf_hub_url(model, "config.json"), timeout=_SECONDS_TO_ANSWER)
    except HfHubHTTPError as error:
        return error.response.status_code < 500
    except Exception:  # The errors are those of the hub's HTTP client, which differs between its releases.
        return False
    return True


@contextmanager
def quietly() -> Iterator[None]:
    """Hide the per-tensor reports and bars of transformers. Downloads still show their progress."""
    from transformers.utils import logging

    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    hook = logging.set_tqdm_hook(lambda make, args, kwargs: make(*args, **{**kwargs, "disable": True}))
    # Its note that a default prompt applies is untrue where options or a saved folder replace the prompt.
    sentences = getLogger("sentence_transformers.base.model")
    level = sentences.level
    sentences.setLevel(ERROR)
    try:
        yield
    finally:
        sentences.setLevel(level)
        logging.set_verbosity(verbosity)
        logging.set_tqdm_hook(hook)


@contextmanager
def loading_model(name: str) -> Iterator[None]:
    try:
        with quietly(), enough_memory(f"loading {name}"):
            yield
    except InputError:
        raise
    except Exception as error:  # The hub, safetensors and each architecture raise errors of their own.
        if "trust_remote_code" in str(error):
            raise InputError(
                f"Cannot load the model '{name}': it needs its own Python code (trust_remote_code), and "
                "pairwright does not run such models. Choose a model that transformers supports itself."
            ) from error
        if Path(name).is_dir():
            raise InputError(f"Cannot load the model in the folder '{name}': {first_line(error)}") from error
        raise InputError(
            f"Cannot load the model '{name}'. Check its name or folder, and that huggingface.co (or the "
            f"mirror in HF_ENDPOINT) can be reached. Cause: {first_line(error)}"
        ) from error


def is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, MemoryError) or any(words in str(error) for words in _OUT_OF_MEMORY)


@contextmanager
def enough_memory(doing: str, advice: str = "Choose a smaller model.") -> Iterator[None]:
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
        raise InputError(
            f"Out of memory while {doing}. {advice} Other programs may also be using the memory. "
            f"Cause: {first_line(error)[:200]}"
        ) from error
