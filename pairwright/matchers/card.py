"""A saved matcher's model card, in the Hub's form. It quotes no text, address, path or key of the user's."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from pathlib import Path, PureWindowsPath
from typing import Any

from pairwright.core.messages import message, sentences, translate
from pairwright.core.text import Language
from pairwright.matchers.capabilities import Capabilities
from pairwright.matchers.kinds import KINDS, SAVED_KINDS
from pairwright.matchers.manifest import MANIFEST, MODELFILE, SCRIPT, Manifest
from pairwright.matchers.spec import Spec, parse_spec

_HUB_NAME = re.compile(r"[\w-][\w.-]*/[\w.-]+")
_PROMPT, _TRIALS, _ADAPTER = "prompt.json", "trials.json", "adapter_config.json"
_FROM_DEV = ("report.json", "report.md", "report.html", "corrected_dev.csv", _TRIALS, "versions")
_HOLDERS = {
    "corpus.json": "card.holds_words",
    "network.json": "card.holds_words",
    "contrasts.json": "card.holds_words",
    "features.npz": "card.holds_hashes",
    "prompt.jinja": "card.holds_prompt",
}
_EXAMPLES = {"en": ("How do I pay?", "How can I pay?"), "zh": ("怎么付款？", "如何付款？")}
_COSINES = ("bi", "onnx-bi", "whitening")


@dataclass(frozen=True)
class Card:
    manifest: Manifest
    capabilities: Capabilities
    classes: tuple[str, ...]
    threshold: float
    most_tokens: int | None = None
    members: Mapping[str, "Card"] = field(default_factory=dict)
    promise: str = ""
    """A cascade's, which stands in place of figures."""
    served_as: str = ""
    """A tuned LLM's name on its server."""

    def text(self, folder: Path) -> str:
        """`folder` holds the matcher's other files. The card is in the language of its dev pairs."""
        import yaml

        language = self._language or "en"
        sections = {
            "card.model": _bullets(self._origins(folder), language),
            "card.figures": self._figures(language),
            "card.limits": _bullets(self._limits(folder), language),
            "card.use": self._use(folder, language),
            "card.sharing": self._sharing(folder, language),
        }
        blocks = [
            f"---\n{yaml.safe_dump(self._metadata(), sort_keys=False, allow_unicode=True)}---",
            "# " + translate(message("card.title", kind=self.manifest.kind), language),
            sentences(self._decision(), language),
            *(f"## {translate(message(key), language)}\n\n{body}" for key, body in sections.items()),
        ]
        return "\n\n".join(blocks) + "\n\n"

    def _parts(self, place: str = "") -> Iterator[tuple[str, "Card"]]:
        """Itself and all its members, each with its place in the folder."""
        yield place, self
        for name, member in self.members.items():
            yield from member._parts(f"{place}{name}/")  # noqa: SLF001

    @property
    def _manifests(self) -> list[Manifest]:
        return [part.manifest for _, part in self._parts()]

    @property
    def _language(self) -> Language | None:
        return next((each.figures.language for each in self._manifests if each.figures), None)

    def _metadata(self) -> dict[str, Any]:
        kind, figures = self.manifest.kind, self.manifest.figures
        task = "sentence-similarity" if kind in _COSINES else "text-classification"
        local = [
            part.manifest.model
            for _, part in self._parts()
            if part.served_as or not part.capabilities.costs_money
        ]
        metrics = (
            [{"type": name, "value": each[0]} for name, each in figures.metrics.items()] if figures else []
        )
        data = {"type": "private", "name": figures and f"{figures.pairs} pairs"}
        results = [{"task": {"type": task}, "dataset": data, "metrics": metrics}]
        metadata: dict[str, Any] = {
            "library_name": "pairwright",
            "language": self._language == "zh" and "zh",  # Any other language counts as English here.
            "pipeline_tag": task,
            "tags": ["pairwright", "text-matching", *(["onnx"] if kind.startswith("onnx-") else [])],
            "base_model": list(dict.fromkeys(filter(_is_hub_name, local))),
            "model-index": metrics and [{"name": kind, "results": results}],
        }
        return {key: value for key, value in metadata.items() if value}

    def _decision(self) -> Iterator[str]:
        fields = self.manifest.trained_on.fields
        sides = message("card.records", fields=_listed(fields)) if fields else message("card.texts")
        if self.classes:
            yield message("card.decides_class", sides=sides, classes=_listed(self.classes))
            return
        yield message("card.decides_match", sides=sides)
        if self.manifest.kind in _COSINES:
            yield message("card.cosine")
        yield message("card.threshold", threshold=f"{self.threshold:.4g}")
        if self.manifest.threshold is None:
            yield message("card.default_threshold")
        manifests = self._manifests
        if rules := {
            rule for each in manifests for rule in (*each.never_match, *each.never_match_in_near_copies)
        }:
            yield message("card.rules", rules=len(rules))

    def _origins(self, folder: Path) -> Iterator[str]:
        record = self.manifest.trained_on
        for place, part in self._parts():
            kind, model = _code(part.manifest.kind), part.manifest.model
            what = message("card.kind_and_model", kind=kind, model=_model_name(model)) if model else kind
            yield (
                message("card.member", place=_code(place), what=what)
                if place
                else message("card.kind", what=what)
            )
        if teacher := next((each.trained_on for each in self._manifests if each.trained_on.teacher), None):
            spec = parse_spec(str(teacher.teacher))
            yield message("card.teacher", teacher=_matcher_name(spec), labels=teacher.labels)
            if (prompt := spec.options.get("prompt", "")) in _built_in_prompts().values():
                yield message("card.teachers_prompt", prompt=_code(prompt))
        if self.capabilities.uses_prompts and (folder / _PROMPT).is_file():
            names = {_built_in_prompts().get(each, _PROMPT) for each in _saved_prompt(folder)["templates"]}
            yield message("card.prompt", prompt=_listed(sorted(names)))
        if record.pairs:
            yield message("card.training_pairs", pairs=record.pairs)
        if record.tuned_on_pairs:
            yield message("card.tuning_pairs", pairs=record.tuned_on_pairs)
        if record.export:
            yield message("card.export", precision=_code(record.export.get("precision", "")))

    def _figures(self, language: Language) -> str:
        if not ((figures := self.manifest.figures) and figures.metrics):
            return translate(self.promise or message("card.not_measured"), language)
        pairs = message("card.pairs", pairs=figures.pairs)
        if figures.matches is not None:
            pairs = message("card.pairs_and_matches", pairs=figures.pairs, matches=figures.matches)
        notes = [message(f"card.on_{figures.source}", pairs=pairs)]
        if self.manifest.trained_on.teacher:
            notes.append(message("card.agreement"))
        rows = [
            f"| {translate(message(f'metrics.{name}'), language)} | {value:.3f} | {low:.3f}–{high:.3f} |"
            for name, (value, low, high) in figures.metrics.items()
        ]
        head = translate(message("card.table"), language)
        return "\n".join([sentences(notes, language), "", head, "|---|---|---|", *rows])

    def _limits(self, folder: Path) -> Iterator[str]:
        parts = [part for _, part in self._parts()]
        yield message("card.like_its_data")
        if any(each.trained_on.teacher for each in self._manifests):
            yield message("card.teachers_mistakes")
        if self.capabilities.lexical:
            yield message("card.lexical")
        if limits := [part.most_tokens for part in parts if part.most_tokens]:
            yield message("card.cut", tokens=min(limits))
        if any(each.fails_unknown_texts for each in self._manifests):
            yield message("card.unknown_texts")
        if any(part.capabilities.costs_money and not part.members for part in parts):
            yield message("card.paid")
        if any(each.options.get("base_url") for each in self._manifests):
            yield message("card.name_the_address")
        if any((folder / place / _ADAPTER).exists() for place, _ in self._parts()):
            yield message("card.adapter")
        if self.manifest.trained_on.interrupted:
            yield message("card.interrupted")

    def _use(self, folder: Path, language: Language) -> str:
        fields = self.manifest.trained_on.fields
        a, b = [dict.fromkeys(fields, "...")] * 2 if fields else _EXAMPLES[language]
        sides = ", ".join(json.dumps(each, ensure_ascii=False) for each in (a, b))
        spec = "FOLDER,base_url=URL" if self.served_as else "FOLDER"
        call = f'matcher = pairwright.load("{spec}")\nprint(matcher.score([({sides})]).predicted)'
        needs = message("card.needs_torch" if self.capabilities.accelerators else "card.needs_slim")
        if plug_ins := [each.kind for each in self._manifests if each.kind not in KINDS | SAVED_KINDS]:
            needs = message("card.needs_plug_in", kind=_listed(plug_ins))
        blocks = [
            sentences([needs, message("card.folder")], language),
            f"```sh\npairwright label {spec} pairs.csv -o scored.csv\npairwright serve {spec}\n```",
            f"```python\nimport pairwright\n\n{call}\n```",
        ]
        if self.served_as:
            name, has_weights = _code(self.served_as), (folder / MODELFILE).exists()
            create = f"```sh\nollama create {self.served_as} -f FOLDER/{MODELFILE}\n```"
            blocks[1:1] = [translate(message("card.served", name=name), language), *[create] * has_weights]
        if (folder / SCRIPT).exists():
            line = json.dumps({"text_a": a, "text_b": b}, ensure_ascii=False).replace("'", "\\u0027")
            blocks += [
                translate(message("card.stands_alone"), language),
                f"```sh\npip install -r requirements.txt\necho '{line}' | python {SCRIPT}\n```",
            ]
        elif any(each.kind in ("features", "linkage") for each in self._manifests):
            blocks.append(translate(message("card.features_need_slim"), language))
        return "\n\n".join(blocks)

    def _sharing(self, folder: Path, language: Language) -> str:
        held = [
            message("card.holder", file=_code(place + name), what=what)
            for place, part in self._parts()
            for name, what in _holders(folder / place, part.manifest)
        ]
        has_weights = (folder / MODELFILE).exists() or any(
            part.capabilities.trains or part.capabilities.frozen for _, part in self._parts()
        )
        blocks = [
            translate(message("card.holders" if held else "card.no_holders"), language),
            _bullets(held, language),
            sentences([message("card.weights") if has_weights else "", message("card.own_files")], language),
        ]
        return "\n\n".join(filter(None, blocks))


def _holders(folder: Path, manifest: Manifest) -> Iterator[tuple[str, str]]:
    """Each file that holds something of the user's, and what that is."""
    names = sorted(path.name for path in folder.iterdir())
    if manifest.never_match or manifest.never_match_in_near_copies:
        yield MANIFEST, message("card.holds_rules")
    if "://" in manifest.model_dump_json():
        yield MANIFEST, message("card.holds_address")
    if PureWindowsPath(manifest.model or "").root:
        yield MANIFEST, message("card.holds_path")
    if manifest.kind not in KINDS | SAVED_KINDS:
        yield from ((name, message("card.holds_unknown")) for name in names if name != MANIFEST)
        return
    if _PROMPT in names:
        prompt = _saved_prompt(folder)
        if prompt["examples"]:
            yield _PROMPT, message("card.holds_examples", examples=len(prompt["examples"]))
        if not set(prompt["templates"]) <= set(_built_in_prompts()):
            yield _PROMPT, message("card.holds_prompt")
    yield from ((name, message(_HOLDERS[name])) for name in names if name in _HOLDERS)
    # `prompts try` writes some of these after its matcher.
    yield from ((name, message("card.holds_dev")) for name in _FROM_DEV if name in names or _TRIALS in names)


def _saved_prompt(folder: Path) -> dict[str, list[Any]]:
    return json.loads((folder / _PROMPT).read_bytes())


@cache
def _built_in_prompts() -> dict[str, str]:
    """Each one's source, with its name."""
    templates = files("pairwright").joinpath("prompts", "templates").iterdir()
    return {each.read_text(encoding="utf-8"): each.name.rpartition("_")[0] for each in templates}


def _is_hub_name(model: str | None) -> bool:
    return bool(model and _HUB_NAME.fullmatch(model) and not Path(model).exists())


def _model_name(model: str) -> str:
    """Of a path, only the last part."""
    return _code(model if _is_hub_name(model) else PureWindowsPath(model).name)


def _matcher_name(spec: Spec) -> str:
    if spec.kind in (*KINDS, "hf") and spec.model:
        return message("card.kind_and_model", kind=_code(spec.kind), model=_model_name(spec.model))
    return _code(PureWindowsPath(spec.head).name)


def _code(name: str) -> str:
    """A name stays text in Markdown, whatever it holds."""
    return "`" + " ".join(name.replace("`", "'").split()) + "`"


def _listed(names: Iterable[str]) -> str:
    return ", ".join(map(_code, names))


def _bullets(lines: Iterable[str], language: Language) -> str:
    return "\n".join(f"- {translate(line, language)}" for line in lines)
