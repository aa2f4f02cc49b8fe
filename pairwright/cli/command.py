"""How every command reads its flags."""

from collections import Counter
from typing import Any

from typer.core import TyperCommand, TyperOption


class Command(TyperCommand):
    """Refuses a flag that is given twice, of which the parser would keep only the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        *_, given = self.make_parser(ctx).parse_args(args=list(args))
        for flag, count in Counter(given).items():
            if count > 1 and isinstance(flag, TyperOption) and not _may_repeat(flag):
                names = " / ".join([*flag.opts, *flag.secondary_opts])
                ctx.fail(f"{names} is given {'twice' if count == 2 else f'{count} times'}. Give it once.")
        return super().parse_args(ctx, args)


def _may_repeat(flag: TyperOption) -> bool:
    """A switch may, unless it has an opposite, as --header has."""
    return flag.multiple or (bool(flag.is_flag) and not flag.secondary_opts)
