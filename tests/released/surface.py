"""Lists everything that a program may rely on. `surface.txt` is this list for the first release."""

import dataclasses
import inspect
from typing import Literal, get_args, get_origin

from typer.main import get_command

import pairwright
from pairwright import api
from pairwright.cli import app


def signature(name, function):
    yield f"{name}()"
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD):
            yield f"{name}() takes argument {place}" + (f" as {each.name}" if each.kind else "")
        if each.kind is each.KEYWORD_ONLY:
            yield f"{name}() takes {each.name}="
        if each.kind is each.VAR_KEYWORD:
            yield f"{name}() takes any keyword"
        if each.default is not each.empty:
            yield f"{name}() has the default {each.name}={each.default!r}"


def python():
    instances = {"Matcher": pairwright.load("bm25"), "Run": pairwright.Run()}
    for module in (pairwright, api):
        for short in module.__all__:
            name, value = f"{module.__name__}.{short}", getattr(module, short)
            if not inspect.isclass(value):
                yield from signature(name, value)
                continue
            yield from (
                f"{name} is a {base.__name__}" for base in value.__mro__[1:] if base.__module__ == "builtins"
            )
            if issubclass(value, Exception):
                continue
            fields = (
                [each.name for each in dataclasses.fields(value)] if dataclasses.is_dataclass(value) else []
            )
            if fields or short == "Run":
                yield from signature(name, value)
            for member in {*dir(instances.get(short, value)), *fields}:
                if inspect.isfunction(getattr(value, member, None)) and not member.startswith("_"):
                    yield from signature(f"{name}.{member}", getattr(value, member))
                elif not member.startswith("_") or member in ("__enter__", "__len__", "__add__"):
                    yield f"{name}.{member}"


def choices(annotation):
    return get_args(annotation) if get_origin(annotation) is Literal else ()


def commands(command=None, name="pairwright"):
    command = command or get_command(app)
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    yield from (f"{name} takes argument {place} as {each.name}" for place, each in enumerate(arguments))
    for each in command.params:
        if each not in arguments:
            yield from (f"{name} {flag}" for flag in (*each.opts, *each.secondary_opts))
            yield from (
                f"{name} {each.opts[0]} {choice}" for choice in choices(each.type_descriptor.annotation)
            )
        if not each.required:
            yield f"{name} has the default {each.opts[0]}={each.default}"
    for word, child in getattr(command, "commands", {}).items():
        yield f"{name} {word}"
        yield from commands(child, f"{name} {word}")


def routes():
    from pairwright.serve.app import create_app
    from pairwright.serve.batching import Batcher

    served = create_app(None, Batcher(1), None).openapi()
    for path, methods in served["paths"].items():
        yield from (f"HTTP {method.upper()} {path}" for method in methods)
    for shape, schema in served["components"]["schemas"].items():
        yield from (f"HTTP {shape}.{field}" for field in schema["properties"] if "Validation" not in shape)


def spec_options(options_of, kinds):
    for kind in kinds:
        fields = options_of(kind).model_fields
        yield f"spec {kind}"
        yield from (f"spec {kind},{name}={field.default}" for name, field in fields.items())


def surface(options_of, kinds):
    return {*python(), *commands(), *routes(), *spec_options(options_of, kinds)}
