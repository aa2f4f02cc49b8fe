"""Real Ollama, llama.cpp and vLLM on 127.0.0.1, from the environments that the Makefile installs.

None of them may download a model or report its usage.
"""

import os
import socket
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from benchmarks.harness import ROOT

CONTEXT = 1024
_SECONDS_TO_START = 300
_VLLM = {
    "HF_HUB_OFFLINE": "1",
    "VLLM_NO_USAGE_STATS": "1",
    "DO_NOT_TRACK": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "VLLM_CPU_KVCACHE_SPACE": "2",
    "VLLM_CPU_OMP_THREADS_BIND": "nobind",
}


def _program(environment: str, name: str) -> Path:
    if not (path := ROOT / f".venv-{environment}" / "bin" / name).exists():
        raise SystemExit(f"{path} is missing. Run: make .venv-{environment}/installed")
    return path


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def _running(command: Sequence[object], port: int, environment: Mapping[str, str]) -> Iterator[str]:
    """Gives the base URL, once the server lists its models."""
    url, deadline = f"http://127.0.0.1:{port}/v1", time.monotonic() + _SECONDS_TO_START
    words, variables = list(map(str, command)), os.environ | environment
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(words, env=variables, stdout=log, stderr=log) as server,
    ):
        try:
            while server.poll() is None and time.monotonic() < deadline:
                with suppress(OSError), urllib.request.urlopen(f"{url}/models", timeout=5):
                    break
                time.sleep(0.2)
            else:
                log.seek(0)
                raise SystemExit(f"{words[0]} did not start:\n{log.read()[-3000:]}")
            yield url
        finally:
            server.terminate()


@dataclass(frozen=True)
class Ollama:
    url: str
    environment: Mapping[str, str]

    def create(self, name: str, folder: Path, *flags: str, threads: int = 1) -> None:
        """From a folder of `export --to ollama`. Only a Modelfile can set the threads."""
        modelfile = folder / "Modelfile.threads"
        original = (folder / "Modelfile").read_text(encoding="utf-8")
        modelfile.write_text(f"{original}PARAMETER num_thread {threads}\n", encoding="utf-8")
        command = [_program("ollama", "ollama"), "create", name, "-f", modelfile, *flags]
        done = subprocess.run(command, env=os.environ | self.environment, capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(f"ollama create failed: {done.stderr[-500:]}")


@contextmanager
def ollama(**settings: str) -> Iterator[Ollama]:
    port = _free_port()
    with tempfile.TemporaryDirectory() as home:
        environment = {"HOME": home, "OLLAMA_MODELS": f"{home}/models", "OLLAMA_NO_CLOUD": "1"}
        environment |= {"OLLAMA_HOST": f"127.0.0.1:{port}", **settings}
        with _running([_program("ollama", "ollama"), "serve"], port, environment) as url:
            yield Ollama(url, environment)


@contextmanager
def llama_cpp(model: Path, *, threads: int = 1) -> Iterator[str]:
    port = _free_port()
    options = f"--host 127.0.0.1 --port {port} --offline --no-ui --threads {threads} --ctx-size {CONTEXT}"
    with _running([_program("llama", "llama-server"), "--model", model, *options.split()], port, {}) as url:
        yield url


def in_8_bits(model: Path, folder: Path) -> Path:
    folder.mkdir(exist_ok=True)
    command = [_program("llama", "llama-quantize"), model, folder / model.name, "Q8_0", "1"]
    subprocess.run(command, check=True, capture_output=True)
    return folder / model.name


@contextmanager
def vllm(
    model: str, dtype: str, *, adapter: Path | None = None, context: int = CONTEXT, threads: int = 1
) -> Iterator[str]:
    """`model` is in a folder, or in the Hub's cache."""
    port = _free_port()
    options = f"--host 127.0.0.1 --port {port} --dtype {dtype} --enforce-eager --max-model-len {context}"
    # This is the server behind `vllm serve`, a command that fails in a package not named "vllm".
    command = [_program("vllm", "python"), "-m", "vllm.entrypoints.openai.api_server", "--model", model]
    command += ["--enable-lora", "--lora-modules", f"{adapter.name}={adapter}"] if adapter else []
    with _running([*command, *options.split()], port, _VLLM | {"OMP_NUM_THREADS": str(threads)}) as url:
        yield url
