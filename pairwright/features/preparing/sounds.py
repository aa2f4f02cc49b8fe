"""Spelling Chinese in pinyin, so that homophones and traditional forms come out alike."""

from pairwright.core.text import is_chinese

_DIGITS = dict(zip("0123456789", "零一二三四五六七八九", strict=True))


class _Syllables(dict[int, str]):
    """A table for `str.translate` that looks each character up once."""

    def __missing__(self, point: int) -> str:
        spelling = _DIGITS.get(chr(point), chr(point))
        if is_chinese(spelling):
            from pypinyin import lazy_pinyin  # slow to import, and only Chinese needs it

            spelling = f" {lazy_pinyin(spelling)[0]} "
        self[point] = spelling
        return spelling


_SYLLABLES = _Syllables()


def syllables(text: str) -> list[str]:
    """Each character's commonest reading, without its tone. Digits are read too, and other words stay."""
    return text.translate(_SYLLABLES).split()
