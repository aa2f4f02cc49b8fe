"""Finding a catalogue's entry by what a person types: its words, their pinyin, or their initials."""

from collections.abc import Sequence

from pairwright.annotate.task import Entry
from pairwright.core.text import letters
from pairwright.features.preparing.sounds import syllables

_MOST_FOUND = 9


class EntryLookup:
    def __init__(self, entries: Sequence[Entry]) -> None:
        self.entries = entries
        self._forms = [_forms(entry) for entry in entries]

    def find(self, typed: str) -> list[Entry]:
        """Those that hold every word typed. A hit in the key ranks above one in a text or the answer."""
        words, found = [letters(word) for word in typed.split()], []
        for entry, forms in zip(self.entries, self._forms, strict=True):
            ranks = [next((n for n, form in enumerate(forms) if word in form), None) for word in words]
            if words and None not in ranks:
                found.append((sum(filter(None, ranks)), len(entry.title), entry))
        return [entry for *_, entry in sorted(found, key=lambda each: each[:2])[:_MOST_FOUND]]


def _forms(entry: Entry) -> list[str]:
    sounds = syllables(entry.title)
    initials = "" if entry.title.isascii() else "".join(sound[0] for sound in sounds)
    texts = [letters(text) for text in entry.texts]
    spoken = ("".join(syllables(text)) for text in texts if not text.isascii())
    forms = [letters(entry.title), letters("".join(sounds)), letters(initials)]
    return [*forms, "\n".join(texts), "\n".join(spoken), letters(entry.answer)]
