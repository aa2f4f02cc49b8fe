"""`hf:OWNER/NAME`: a saved matcher's folder on the Hugging Face Hub."""

import re
from pathlib import Path

from pairwright.core.errors import InputError, first_line
from pairwright.matchers.manifest import MANIFEST

_NAME = re.compile(r"hf:(?P<repository>[\w.-]+/[\w.-]+)(@(?P<revision>[^\s,]+))?")
# The Hub's own file would change a tuned LLM's identity, and a stranger's journal would move files.
_NOT_FETCHED = [".gitattributes", "*.pairwright-*"]


def downloaded(name: str) -> Path:
    """The folder in the Hub's cache. Where the Hub cannot be reached, an earlier download serves."""
    from huggingface_hub import hf_hub_download, snapshot_download
    from huggingface_hub.errors import RemoteEntryNotFoundError

    if not (parts := _NAME.fullmatch(name)):
        raise InputError(f"{name}: a matcher on the Hub is written hf:OWNER/NAME, or hf:OWNER/NAME@REVISION.")
    repository, revision = parts["repository"], parts["revision"]
    try:
        hf_hub_download(repository, MANIFEST, revision=revision)  # Before gigabytes of some other model.
        return Path(snapshot_download(repository, revision=revision, ignore_patterns=_NOT_FETCHED))
    except RemoteEntryNotFoundError:
        raise InputError(
            f"{name} is not a saved matcher: there is no {MANIFEST} in it. "
            f"A pretrained model needs its kind in front, as in cross:{repository}."
        ) from None
    except Exception as error:  # The errors are also those of the Hub's HTTP client.
        raise InputError(
            f"Cannot download {name}. Check its name, that huggingface.co (or the mirror in HF_ENDPOINT) can "
            f"be reached, and for a private one HF_TOKEN. Cause: {first_line(error)}"
        ) from error
