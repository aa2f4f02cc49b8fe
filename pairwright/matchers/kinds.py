"""Which class each kind is: pairwright's own, and those that other packages provide."""

from importlib import import_module
from typing import Any

from pairwright.core.errors import InputError, first_line, suggest
from pairwright.core.installation import EXTRA_OF, require

ENTRY_POINTS = "pairwright.matchers"

# Each class is imported on use, so that BM25 never loads torch.
KINDS = {
    "qwen": "llm_match.providers.qwen:QwenMatcher",
    "openai": "llm_match.providers.openai_compatible:OpenAiMatcher",
    "vllm": "llm_match.local.vllm_engine:VllmMatcher",
    "local": "llm_match.local.transformers_engine:LocalMatcher",
    "cross": "encoders.cross:CrossMatcher",
    "bi": "encoders.bi:BiMatcher",
    "lora": "finetune.lora:LoraMatcher",
    "features": "features.matcher:FeaturesMatcher",
    "auto": "ensembles.auto:AutoMatcher",
    "majority": "baselines.majority:MajorityMatcher",
    "bm25": "baselines.lexical:Bm25Matcher",
    "tfidf": "baselines.lexical:TfidfMatcher",
    "levenshtein": "baselines.lexical:LevenshteinMatcher",
    "jaccard": "baselines.lexical:JaccardMatcher",
    "vsm": "baselines.lexical:VsmMatcher",
    "simhash": "baselines.lexical:SimhashMatcher",
    "wordvec": "baselines.wordvec:WordvecMatcher",
    "column": "baselines.column:ColumnMatcher",
    "dssm": "networks.architectures.dssm:DssmMatcher",
    "cdssm": "networks.architectures.cdssm:CdssmMatcher",
    "arc1": "networks.architectures.arc1:Arc1Matcher",
    "arc2": "networks.architectures.arc2:Arc2Matcher",
    "matchpyramid": "networks.architectures.matchpyramid:MatchPyramidMatcher",
    "mvlstm": "networks.architectures.mvlstm:MvLstmMatcher",
    "decatt": "networks.architectures.decatt:DecAttMatcher",
    "esim": "networks.architectures.esim:EsimMatcher",
    "bimpm": "networks.architectures.bimpm:BimpmMatcher",
    "drcn": "networks.architectures.drcn:DrcnMatcher",
    "re2": "networks.architectures.re2:Re2Matcher",
    "ditm": "networks.architectures.ditm:DitmMatcher",
    "whitening": "encoders.whitening:WhiteningMatcher",
    "bert-mvlstm": "networks.architectures.bert_mvlstm:BertMvLstmMatcher",
    "bertgat": "networks.architectures.bertgat:BertGatMatcher",
}
# These exist only as the folder that a command saves, so no spec names them.
SAVED_KINDS = {
    "onnx-cross": "encoders.exported:OnnxCrossMatcher",
    "onnx-bi": "encoders.exported:OnnxBiMatcher",
    "served": "llm_match.providers.served:ServedMatcher",
    "cascade": "ensembles.cascade:CascadeMatcher",
    "linkage": "linkage.matcher:LinkageMatcher",
}


def class_of(kind: str, *, saved: bool) -> Any:
    if path := (KINDS | SAVED_KINDS if saved else KINDS).get(kind):
        module, _, name = path.partition(":")
        try:
            return getattr(import_module(f"pairwright.{module}"), name)
        except ModuleNotFoundError as error:
            if error.name in EXTRA_OF:
                require(f"The kind '{kind}'", "torch", error.name)
            raise
    if kind not in (plug_ins := _plug_ins()):
        if saved:
            raise InputError(f"Unknown matcher kind '{kind}': no installed package provides it.")
        raise InputError(f"Unknown matcher kind '{kind}'. {suggest(kind, [*KINDS, *plug_ins])}")
    try:
        return plug_ins[kind].load()
    except (ImportError, AttributeError) as error:
        where = plug_ins[kind].value
        raise InputError(f"The kind '{kind}' ({where}) cannot be imported: {first_line(error)}") from error


def kind_of(cls: type) -> str:
    """For a matcher that was made without a spec: its entry point's name, or else its own."""
    package = cls.__module__.partition(".")[0]
    own = (name for name, each in _plug_ins().items() if each.module.partition(".")[0] == package)
    return next((name for name in own if class_of(name, saved=False) is cls), cls.__name__)


def check_registered(kind: str, cls: type) -> None:
    """A saved folder names the kind alone, so only a registered one can be loaded again."""
    if kind not in KINDS and kind not in SAVED_KINDS and kind not in _plug_ins():
        raise InputError(
            f"{cls.__name__} cannot be saved, because no installed package provides it as a kind. Add "
            f'{kind.lower()} = "{cls.__module__}:{cls.__name__}" to the entry points "{ENTRY_POINTS}".'
        )


def _plug_ins() -> dict[str, Any]:
    from importlib.metadata import entry_points  # It is slow, and pairwright's own kinds do not need it.

    found = entry_points(group=ENTRY_POINTS)
    return {each.name: each for each in found if each.name not in KINDS | SAVED_KINDS}
