from pathlib import Path

from pairwright.cli import options
from pairwright.cli.verdict import print_verdict


def demo(output: options.Folder = Path("pairwright-demo")) -> None:
    """Run the main job on a small sample. It needs no key."""
    from pairwright import api

    print_verdict(api.demo(output=output), output)
