"""The rows and labels found in seven public files, read as they come."""

from benchmarks.harness import arguments, record, workspace
from pairwright import api


def main() -> None:
    files = sorted((arguments(__doc__, data=True).parse_args().data / "native").iterdir())
    found = {path.name: each for path, each in zip(files, api.audit(files)["files"], strict=True)}
    record(
        workspace("native_files", fresh=True),
        {n: f"{f['rows']} rows, {f['classes']}" for n, f in found.items()},
    )


if __name__ == "__main__":
    main()
