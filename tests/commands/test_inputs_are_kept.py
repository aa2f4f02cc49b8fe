"""No argument of any command can be written over. The cases come from the functions' signatures."""

import inspect
import shutil
from pathlib import Path

import pytest

from pairwright import InputError, api, load
from tests.support import make_pairs, write_pairs

LLM = "qwen:qwen-plus"
FUNCTIONS = {name: getattr(api, name) for name in api.__all__ if inspect.isfunction(getattr(api, name))}
PARAMETERS = {name: inspect.signature(function).parameters for name, function in FUNCTIONS.items()}
OUTPUTS = [
    (name, output) for name in FUNCTIONS for output in ("output", "save") if output in PARAMETERS[name]
]

# A file that is written into the output folder. Any other folder is a saved matcher or index.
WRITTEN_INTO = {"annotate": "gold.csv", "compare": "report.json", "distill": "labels.jsonl"}
# These outputs keep every row and column of their input. test_outputs.py checks that nothing is lost.
REWRITTEN = {
    ("label", "pairs"),
    ("search", "queries"),
    ("dedup", "texts"),
    ("dedup", "into"),
    ("cluster", "texts"),
}
# These saved matchers are trained or tuned further, or go into the index that replaces them.
SAVED_AGAIN = {
    ("train", "matcher"), ("tune_prompt", "matcher"), ("distill", "student"), ("distill", "retriever"),
    ("index", "retriever"), ("index", "reranker"),
}  # fmt: skip


def takes(name, parameter, word):
    return word in str(PARAMETERS[name][parameter].annotation)


def is_folder(name, output):
    return output == "save" or PARAMETERS[name][output].default is not None


def arguments_that_take(*words):
    return [
        (name, output, parameter)
        for name, output in OUTPUTS
        for parameter in PARAMETERS[name]
        if (name, parameter) not in OUTPUTS and any(takes(name, parameter, word) for word in words)
    ]


def call(name, **given):
    """The other arguments are never opened, since the outputs are checked first."""
    required = [key for key, parameter in PARAMETERS[name].items() if parameter.default is parameter.empty]
    others = {key: "tfidf" if takes(name, key, "Matcher") else "other.jsonl" for key in required}
    return FUNCTIONS[name](**others | given)


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


PATH_ARGUMENTS = [
    (name, output, parameter)
    for name, output, parameter in arguments_that_take("PathLike", "Sequence[str]", "Columns")
    if output == "save" or (name, parameter) not in REWRITTEN
]


def test_the_signatures_give_the_cases():
    assert {("link", "save", "gold"), ("tune_prompt", "output", "prompts")} <= set(PATH_ARGUMENTS)
    assert {name for name, *_ in PATH_ARGUMENTS} == {name for name, _ in OUTPUTS} - {"demo"}


@pytest.mark.parametrize(("name", "output", "parameter"), PATH_ARGUMENTS)
def test_a_file_that_an_argument_names_is_never_replaced(name, output, parameter):
    if is_folder(name, output):
        target, file = "out", Path("out", WRITTEN_INTO.get(name, "documents.jsonl"))
        file.parent.mkdir()
    else:
        target, file = "out.json", Path("out.json")
    file.write_text("mine")
    if takes(name, parameter, "Columns"):
        values = [api.Columns(tables=(file, "right.csv")), api.Columns(tables=("left.csv", str(file)))]
    elif takes(name, parameter, "Matcher"):
        values = [f"{LLM},examples={file}", load(LLM, examples=file), f"wordvec:{file}"]
    else:
        values = [str(file), file]
    if takes(name, parameter, "Sequence"):
        first = "tfidf" if takes(name, parameter, "Matcher") else "other.jsonl"
        values += [[first, values[0]], (first, values[1]), iter([first, values[0]])]
    before = contents()
    for value in values:
        with pytest.raises(InputError, match=r"is also an input|the input .* would be lost"):
            call(name, **{output: target, parameter: value})
    assert contents() == before


@pytest.mark.parametrize(
    ("name", "output", "parameter"),
    [
        case
        for case in arguments_that_take("Matcher")
        if case[::2] not in SAVED_AGAIN and case[0] != "annotate"
    ],
)
def test_a_saved_matcher_that_an_argument_names_is_never_replaced(name, output, parameter):
    folder = "out/student" if name == "distill" else "out"
    api.train("tfidf", make_pairs(30), output=folder)
    target = "out" if is_folder(name, output) else "out/corpus.json"
    if name == "compare":
        Path("out/report.json").symlink_to("corpus.json")
    before = contents()
    for value in (folder, f"{folder},threshold=0.3", load(folder)):
        with pytest.raises(InputError, match=r"the input out"):
            call(
                name, **{output: target, parameter: [value] if takes(name, parameter, "Sequence") else value}
            )
    assert contents() == before


def test_a_matcher_may_be_trained_further_in_its_own_folder():
    api.train("tfidf", make_pairs(30), output="model")
    assert api.train("model", make_pairs(60), output="model").training.pairs == 60


def test_a_model_that_the_result_needs_is_not_replaced(tiny_qwen):
    api.train("tfidf", make_pairs(30), output="model")
    shutil.copytree(tiny_qwen, "model/base")
    with pytest.raises(InputError, match=r"may not replace the input model.base"):
        api.train("local:model/base", make_pairs(30), output="model")


@pytest.mark.parametrize("name", ["qwen-plus", "intent"])
def test_a_folder_may_be_named_after_a_word_in_a_spec(provider, name):
    dev = write_pairs(Path("dev.jsonl"), make_pairs(80))
    for _ in range(2):
        api.cascade("tfidf", f"{LLM},prompt=intent", dev, target=0.8, output=name)
    assert load(name).spec.kind == "cascade"


def test_an_update_does_not_replace_its_teacher():
    pool = write_pairs(Path("pool.jsonl"), make_pairs(60), labelled=False)
    api.train("tfidf", make_pairs(30), output="run/previous/student")
    with pytest.raises(InputError, match="may not replace the input"):
        api.distill(pool, teacher="run/previous/student", update=True, output="run")
