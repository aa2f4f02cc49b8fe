"""Files that must not be lost: where they are kept, how they are written, and how old ones open."""

import os
from pathlib import Path

from platformdirs import user_data_path


def home() -> Path:
    """A data directory, not a cache: it holds answers that were paid for."""
    return Path(os.environ.get("PAIRWRIGHT_HOME") or user_data_path("pairwright")).expanduser()
