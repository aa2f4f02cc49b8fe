"""One file from a script and the definitions that it imports from pairwright, so that neither is a copy."""

import ast
import sys
from collections import defaultdict
from collections.abc import Collection
from functools import cache
from importlib.resources import files

_PACKAGE = "pairwright."
_DIVIDER = "# What follows is taken from pairwright, which scores with the same code."


class _Module:
    def __init__(self, source: str) -> None:
        self.lines, self.tree = source.splitlines(), ast.parse(source)
        self.statements = {name: node for node in self.tree.body for name in _names_bound_by(node)}

    def source_of(self, node: ast.stmt) -> str:
        first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
        return "\n".join(self.lines[first - 1 : node.end_lineno])


class _Bundle:
    """Each definition comes after those that it uses."""

    def __init__(self, script: _Module, stand_ins: _Module) -> None:
        self._script, self._stand_ins = script, stand_ins
        self._taken: dict[str, ast.stmt] = {}
        self.imports: dict[str, set[str]] = defaultdict(set)
        self.own: list[ast.stmt] = []
        self.borrowed: dict[ast.stmt, str] = {}

    def take(self, module: _Module, name: str) -> None:
        if name not in module.statements:  # It is built in.
            return
        if _is_definition(self._stand_ins.statements.get(name)):
            module = self._stand_ins
        node = module.statements[name]
        if isinstance(node, ast.ImportFrom) and str(node.module).startswith(_PACKAGE):
            self.take(_module(str(node.module)), name)
        elif isinstance(node, ast.ImportFrom):
            self.imports[str(node.module)].add(name)
        elif isinstance(node, ast.Import):
            self.imports[ast.unparse(node).removeprefix("import ")] |= set()
        elif name in self._taken:
            assert self._taken[name] is node, f"Two modules define {name}."
        else:
            self._taken[name] = node
            for used in _names_used_by(node):
                self.take(module, used)
            if module is self._script:
                self.own.append(node)
            else:
                self.borrowed[node] = module.source_of(node)


@cache
def bundled(script: str, stand_ins: str, left_out: tuple[str, ...]) -> str:
    """`script` and `stand_ins` name modules. A definition in the second replaces the one of that name.

    It holds what the script's last statement reaches, once each `if` that uses a name in `left_out` is gone.
    """
    root = _without(_module(script), left_out)
    bundle, (docstring, *body, start) = _Bundle(root, _module(stand_ins)), root.tree.body
    for name in _names_used_by(start):
        bundle.take(root, name)
    # What stands between the script's imports must run before those that follow it.
    setup = next(place for place, node in enumerate(body) if isinstance(node, ast.Expr))
    late = [root.source_of(node) for node in body[setup:] if not _is_definition(node)]
    for name in _names_used_by(body[setup]):
        bundle.take(root, name)
    imports = [line for line in _import_lines(bundle.imports) if line not in late]
    constants = [source for node, source in bundle.borrowed.items() if isinstance(node, ast.Assign)]
    parts = [
        "\n".join([root.source_of(docstring), "", *imports, "", *late, "", *constants]),
        *(source for node, source in bundle.borrowed.items() if _has_fields(node)),  # Annotations name these.
        *(root.source_of(node) for node in body if node in bundle.own),
        _DIVIDER,
        *(each for node, each in bundle.borrowed.items() if not (each in constants or _has_fields(node))),
        root.source_of(start),
    ]
    return "\n\n\n".join(parts) + "\n"


@cache
def _module(name: str) -> _Module:
    package, _, module = name.rpartition(".")
    return _Module(files(package).joinpath(f"{module}.py").read_text(encoding="utf-8"))


def _without(module: _Module, names: Collection[str]) -> _Module:
    dropped = {
        number
        for node in ast.walk(module.tree)
        if isinstance(node, ast.If) and set(names) & set(_names_used_by(node))
        for number in range(node.lineno, (node.end_lineno or 0) + 1)
    }
    return _Module("\n".join(line for number, line in enumerate(module.lines, 1) if number not in dropped))


def _is_definition(node: ast.stmt | None) -> bool:
    return isinstance(node, ast.FunctionDef | ast.ClassDef | ast.Assign)


def _has_fields(node: ast.stmt) -> bool:
    return isinstance(node, ast.ClassDef) and any(isinstance(each, ast.AnnAssign) for each in node.body)


def _names_bound_by(node: ast.stmt) -> list[str]:
    if isinstance(node, ast.Import | ast.ImportFrom):
        return [each.asname or each.name for each in node.names]
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return [node.name]
    targets = node.targets if isinstance(node, ast.Assign) else []
    return [each.id for target in targets for each in ast.walk(target) if isinstance(each, ast.Name)]


def _names_used_by(node: ast.stmt) -> list[str]:
    """Without its own variables and arguments."""
    names = [each for each in ast.walk(node) if isinstance(each, ast.Name)]
    own = {each.id for each in names if isinstance(each.ctx, ast.Store)}
    own |= {each.arg for each in ast.walk(node) if isinstance(each, ast.arg)}
    return [each.id for each in names if each.id not in own]


def _import_lines(imports: dict[str, set[str]]) -> list[str]:
    def order(module: str) -> tuple[bool, bool, str]:
        return module.split(".")[0] not in sys.stdlib_module_names, bool(imports[module]), module

    return [
        f"from {module} import {', '.join(sorted(imports[module]))}"
        if imports[module]
        else f"import {module}"
        for module in sorted(imports, key=order)
    ]
