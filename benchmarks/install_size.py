"""What pairwright-slim takes on disk, in a fresh virtual environment with the newest dependencies."""

import json
import subprocess
import venv
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import ROOT, arguments, record, workspace

SLIM = ROOT / "slim"


def main() -> None:
    arguments(__doc__).parse_args()
    with TemporaryDirectory() as folder:
        venv.create(folder, symlinks=True, with_pip=True)
        pip = [Path(folder, "bin", "python"), "-I", "-m", "pip"]
        subprocess.run([*pip, "install", "--quiet", SLIM], check=True)
        names = {
            each["name"] for each in json.loads(subprocess.check_output([*pip, "list", "--format=json"]))
        }
        size = sum(path.lstat().st_size for path in Path(folder).rglob("*"))
    figures = {"gigabytes": round(size / 1e9, 3), "packages": len(names), "has_torch": "torch" in names}
    record(workspace("install_size", fresh=True), figures)


if __name__ == "__main__":
    main()
