"""Two tables of imaginary people, with seeded typos, and the links between them."""

import csv
import random
from pathlib import Path
from string import ascii_lowercase, digits

FIELDS = ("first_name", "surname", "street", "city", "born", "phone")
SHARED = 0.7
"""The share of each table's rows that have a partner."""

_SYLLABLES = [a + b + c for a in "bdfghklmnprstvz" for b in "aeiou" for c in ("", "n", "r", "l")]
_STREETS = {"Street": "St", "Avenue": "Ave", "Road": "Rd", "Lane": "Ln"}

Person = dict[str, str]


class _People:
    """Names are drawn unevenly, as real ones are, and one person in five lives with the one before."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        sizes = {"first_name": 800, "surname": 8000, "street": 3000, "city": 150}
        self._words = {name: [self._word() for _ in range(size)] for name, size in sizes.items()}
        self._last: Person = {}

    def _word(self) -> str:
        return "".join(self.random.choices(_SYLLABLES, k=self.random.choice((2, 2, 3)))).capitalize()

    def _draw(self, name: str) -> str:
        return self._words[name][int(len(self._words[name]) * self.random.random() ** 2.5)]

    def new(self) -> Person:
        number = self.random.randrange
        person = {
            "first_name": self._draw("first_name"),
            "surname": self._draw("surname"),
            "street": f"{number(1, 400)} {self._draw('street')} {self.random.choice(list(_STREETS))}",
            "city": self._draw("city"),
            "born": f"{number(1940, 2006)}-{number(1, 13):02}-{number(1, 29):02}",
            "phone": f"{number(200, 1000)}-{number(200, 1000)}-{number(10_000):04}",
        }
        if self._last and self.random.random() < 0.2:
            person |= {name: self._last[name] for name in ("surname", "street", "city", "phone")}
        self._last = person
        return person

    def retyped(self, person: Person) -> Person:
        """Each field may have a typo or be missing, and the person may have moved."""
        copy, chance = dict(person), self.random.random
        if chance() < 0.1:
            moved = self.new()
            copy |= {"street": moved["street"], "city": moved["city"]}
        if chance() < 0.4:
            start, _, kind = copy["street"].rpartition(" ")
            copy["street"] = f"{start} {_STREETS[kind]}"
        return {name: "" if chance() < 0.08 else self._typo(value) for name, value in copy.items()}

    def _typo(self, value: str) -> str:
        if self.random.random() > 0.2:
            return value
        at = self.random.choice([place for place, char in enumerate(value) if char.isalnum()])
        if value[at].isdigit():
            return value[:at] + self.random.choice(digits) + value[at + 1 :]
        other = self.random.choice(ascii_lowercase)
        return value[:at] + self.random.choice(("", other, value[at] + other)) + value[at + 1 :]


def write_tables(folder: Path, size: int, seed: int = 0) -> None:
    """`left.csv`, `right.csv`, `links.csv`, and `entities.csv`, from which the teacher answers."""
    people = _People(seed)
    left = list(enumerate(people.new() for _ in range(size)))
    right = [
        (number, people.retyped(person)) for number, person in people.random.sample(left, int(SHARED * size))
    ]
    right += [(number, people.retyped(people.new())) for number in range(size, 2 * size - len(right))]
    people.random.shuffle(right)
    for name, rows in (("left", left), ("right", right)):
        _write(folder / f"{name}.csv", ("id", *FIELDS), [(f"{name}{n}", *p.values()) for n, p in rows])
    _write(folder / "links.csv", ("id_a", "id_b"), [(f"left{n}", f"right{n}") for n, _ in right if n < size])
    texts = [(" | ".join(filter(None, person.values())), number) for number, person in left + right]
    _write(folder / "entities.csv", ("text", "intent"), texts)


def _write(path: Path, header: tuple[str, ...], rows: list[tuple[object, ...]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *rows])
