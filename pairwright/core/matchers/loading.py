"""From a spec or a saved folder to a matcher."""

import os
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

from pairwright.core.errors import InputError, suggest
from pairwright.core.matchers.base import Matcher
from pairwright.core.matchers.manifest import MANIFEST, is_saved_matcher, read_manifest
from pairwright.core.matchers.spec import Spec, parse_spec, read_options

# Each class is imported on use, so that BM25 never loads torch.
KINDS = {
    "qwen": "llm_match.providers.qwen:QwenMatcher",
    "openai": "llm_match.providers.openai_compatible:OpenAiMatcher",
    "vllm": "llm_match.local.vllm_engine:VllmMatcher",
    "local": "llm_match.local.transformers_engine:LocalMatcher",
    "cross": "encoders.cross:CrossMatcher",
    "bi": "encoders.bi:BiMatcher",
    "lora": "finetune.lora:LoraMatcher",
    "majority": "baselines.majority:MajorityMatcher",
    "bm25": "baselines.bm25:Bm25Matcher",
    "tfidf": "baselines.tfidf:TfidfMatcher",
    "levenshtein": "baselines.levenshtein:LevenshteinMatcher",
    "jaccard": "baselines.overlap:JaccardMatcher",
    "vsm": "baselines.overlap:VsmMatcher",
    "simhash": "baselines.simhash:SimhashMatcher",
    "wordvec": "baselines.wordvec:WordvecMatcher",
    "column": "baselines.column:ColumnMatcher",
    "dssm": "networks.dssm:DssmMatcher",
    "cdssm": "networks.cdssm:CdssmMatcher",
    "arc1": "networks.arc1:Arc1Matcher",
    "arc2": "networks.arc2:Arc2Matcher",
    "matchpyramid": "networks.matchpyramid:MatchPyramidMatcher",
    "mvlstm": "networks.mvlstm:MvLstmMatcher",
    "esim": "networks.esim:EsimMatcher",
    "bimpm": "networks.bimpm:BimpmMatcher",
    "drcn": "networks.drcn:DrcnMatcher",
    "re2": "networks.re2:Re2Matcher",
    "ditm": "networks.ditm:DitmMatcher",
    "whitening": "encoders.whitening:WhiteningMatcher",
    "bert-mvlstm": "networks.bert_mvlstm:BertMvLstmMatcher",
    "bertgat": "networks.bertgat:BertGatMatcher",
}
# These exist only as the folder that a command saves, so no spec names them.
SAVED_KINDS = {
    "onnx-cross": "export.matchers:OnnxCrossMatcher",
    "onnx-bi": "export.matchers:OnnxBiMatcher",
    "cascade": "ensembles.cascade:CascadeMatcher",
}

MatcherLike = str | os.PathLike[str] | Matcher


def load(spec: str | os.PathLike[str], /, **options: Any) -> Matcher:
    """Open a spec such as `"bm25,tokens=char"`, or a saved folder. Keywords add to its options."""
    text = os.fspath(spec)
    parsed = Spec(text) if is_saved_matcher(Path(text)) else parse_spec(text)
    given = {key: os.fspath(value) if isinstance(value, Path) else value for key, value in options.items()}
    parsed = Spec(parsed.head, {**parsed.options, **given})
    folder = Path(parsed.head)
    if is_saved_matcher(folder):
        return _open_folder(folder, parsed)
    if parsed.kind not in KINDS and (os.path.isdir(folder) or os.sep in parsed.kind):  # noqa: PTH112
        raise InputError(
            f"{folder} is not a saved matcher: there is no {MANIFEST} in it. "
            f"A pretrained model needs its kind in front, as in cross:{folder}."
        )
    if "," in parsed.head and not os.path.exists(parsed.model or ""):  # noqa: PTH110
        raise InputError(f"{parsed.head}: options are written key=value, with commas between them.")
    return _create(parsed, KINDS)


def as_matcher(matcher: MatcherLike) -> Matcher:
    return matcher if isinstance(matcher, Matcher) else load(matcher)


def named_paths(*matchers: MatcherLike | None) -> list[object]:
    """Whatever these matchers' specs name that may be a file or folder of the user's."""
    return [
        value
        for each in map(as_matcher, filter(None, matchers))
        for value in (each._folder, each._spec.model, *each._spec.options.values())
    ]


def _create(spec: Spec, kinds: Mapping[str, str]) -> Matcher:
    if spec.kind not in kinds:
        raise InputError(f"Unknown matcher kind '{spec.kind}'. {suggest(spec.kind, KINDS)}")
    module, _, name = kinds[spec.kind].partition(":")
    cls: type[Matcher] = getattr(import_module(f"pairwright.{module}"), name)
    if cls._default_model and not spec.model:
        spec = Spec(f"{spec.kind}:{cls._default_model}", spec.options)
    if cls._model_example and not spec.model:
        raise InputError(f"'{spec.kind}' needs a name after it, as in {spec.kind}:{cls._model_example}.")
    if spec.model and not cls._model_example:
        raise InputError(f"'{spec.kind}' takes no model. Options follow a comma: {spec.kind},key=value.")
    return cls(spec, read_options(cls._options_type, spec.options, spec.kind))


def _open_folder(folder: Path, given: Spec) -> Matcher:
    manifest = read_manifest(folder)
    head = f"{manifest.kind}:{manifest.model}" if manifest.model else manifest.kind
    matcher = _create(Spec(head, {**manifest.options, **given.options}), KINDS | SAVED_KINDS)
    try:
        matcher._restore(folder, manifest, given)
    except InputError:
        raise
    except (OSError, EOFError, ValueError, KeyError) as error:
        raise InputError(f"The saved matcher in {folder} is damaged: {error}") from error
    return matcher
