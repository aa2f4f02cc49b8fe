"""`export --to ollama`: a tuned model with its adapter merged in, and the Modelfile that Ollama needs."""

import json
import shlex
from pathlib import Path

from pairwright.core.progress import log
from pairwright.export.chat_frame import ChatFrame
from pairwright.export.gguf_file import fits_gguf, write_gguf
from pairwright.finetune.lora import LoraMatcher
from pairwright.llm_match.providers.served import OLLAMA_URL, ServedMatcher, model_name
from pairwright.matchers.base import Matcher
from pairwright.matchers.loading import load
from pairwright.matchers.manifest import MODELFILE
from pairwright.matchers.spec import Spec, parse_spec

_ROOM_FOR_A_REPLY = 512


class _OllamaFolder(ServedMatcher):
    """It is saved as any served matcher, with the files for the server beside it."""

    def __init__(self, tuned: LoraMatcher, name: str) -> None:
        manifest = tuned._manifest().as_served(name)  # noqa: SLF001
        super().__init__(Spec(f"served:{name}", manifest.options))
        self.templates, self.examples, self._tokenizer = (
            tuned.templates,
            tuned.examples,
            tuned.chat.tokenizer.backend_tokenizer,
        )
        self.training, self.never_match = manifest.trained_on, tuned.never_match
        self.calibration = tuned.calibration.measured_on("original")
        self.tuned, self._frame = tuned, ChatFrame.of(tuned.chat, str(tuned.spec.model))

    def write_files(self, folder: Path) -> None:
        super().write_files(folder)
        chat, frame, source = self.tuned.chat, self._frame, "."
        if fits_gguf(chat):
            source = f"./{self._model}.gguf"
            write_gguf(folder / source, self.tuned.full_model(), chat, frame.jinja_template())
        else:
            self._write_for_ollama_to_convert(folder)
        context = min((self.options.max_length or chat.context) + _ROOM_FOR_A_REPLY, chat.context)
        lines = [
            f"FROM {source}",
            f'TEMPLATE """{frame.go_template()}"""',
            f"PARAMETER num_ctx {context}",
            "PARAMETER temperature 0",
            "PARAMETER repeat_penalty 1",
        ]
        (folder / MODELFILE).write_text("\n".join(lines) + "\n", encoding="utf-8", newline="\n")

    def _write_for_ollama_to_convert(self, folder: Path) -> None:
        log.warning(
            "pairwright writes GGUF for the usual Llama, Qwen2 and Qwen3 models, and this one is another. So "
            "the folder holds the merged weights, which Ollama converts if it knows the architecture "
            f"{self.tuned.chat.config.model_type}. That may change the scores, so check them."
        )
        self.tuned.save_merged(folder)
        config = json.loads((path := folder / "config.json").read_bytes())
        # Ollama reads these only where transformers 4 wrote them, and otherwise takes its defaults.
        if "rope_theta" in (rope := config.get("rope_parameters") or {}):
            scaling = (
                {} if rope["rope_type"] == "default" else {"rope_scaling": rope | {"type": rope["rope_type"]}}
            )
            path.write_text(
                json.dumps(config | {"rope_theta": rope["rope_theta"]} | scaling), encoding="utf-8"
            )


def export_for_ollama(tuned: Matcher, folder: Path, dev: str) -> Matcher:
    """`dev` is the file to name in the advice."""
    assert isinstance(tuned, LoraMatcher)
    given = parse_spec(tuned.name) if tuned.folder else Spec("tuned")
    name, spec = model_name(given.folder_name), f"{given.head},base_url={OLLAMA_URL}"
    _OllamaFolder(tuned, name).save(folder)
    log.info(
        f"Saved the model for Ollama in {folder}. Give it to Ollama, and then check it there:\n"
        f"  {shlex.join(['ollama', 'create', name, '-f', str(folder / MODELFILE)])}\n"
        f"  {shlex.join(['pairwright', 'export', spec, '--dev', dev, '-o', 'served'])}"
    )
    return load(folder)
