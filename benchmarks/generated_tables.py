"""Two tables of imaginary people or Chinese firms, with seeded typos, and the links between them."""

import csv
import random
from pathlib import Path
from string import ascii_lowercase, digits

FIELDS = ("first_name", "surname", "street", "city", "born", "phone")
CHINESE_FIELDS = ("名称", "地址", "电话", "成立日期")
SHARED = 0.7
"""The share of each table's rows that have a partner."""

_SYLLABLES = [a + b + c for a in "bdfghklmnprstvz" for b in "aeiou" for c in ("", "n", "r", "l")]
_STREETS = {"Street": "St", "Avenue": "Ave", "Road": "Rd", "Lane": "Ln"}
_CHARACTERS = (
    "华信达通安泰恒源盛鑫宏远嘉瑞博创天地中东新金永兴顺利海明和德丰龙凯康美宝光联合众诚伟业腾飞卓越星辰云峰江河湖山林森青白红蓝"
    "春秋南北西平正大长昌隆富贵福禄祥庆亿豪邦威捷迅优佳雅锦绣银铭智慧科力能汇聚启航拓展鹏程旭阳晨辉泽润清泉松柏竹梅兰桂荣茂"
)
_TRADES = ("科技", "贸易", "物流", "电子", "食品", "建材", "机械", "纺织", "医药", "咨询", "餐饮", "传媒")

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


class _Firms:
    """The second table shortens names and addresses, and spells phones and dates otherwise."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        sizes = {"city": 60, "district": 400, "road": 3000}
        self._places = {name: [self._word(2) for _ in range(size)] for name, size in sizes.items()}

    def _word(self, length: int) -> str:
        return "".join(_CHARACTERS[int(len(_CHARACTERS) * self.random.random() ** 2)] for _ in range(length))

    def new(self) -> Person:
        number, (city, district, road) = self.random.randrange, map(self.random.choice, self._places.values())
        return {
            "名称": f"{city}{self._word(number(2, 4))}{self.random.choice(_TRADES)}有限公司",
            "地址": f"{city}市{district}区{road}路{number(1, 500)}号{number(1, 30)}栋{number(101, 2400)}室",
            "电话": f"1{number(30, 90)}{number(10**8):08}",
            "成立日期": f"{number(1990, 2025)}-{number(1, 13):02}-{number(1, 29):02}",
        }

    def retyped(self, firm: Person) -> Person:
        (name, address, phone, founded), chance = firm.values(), self.random.random
        moved = self.new()
        name = name[2:] if chance() < 0.3 else name
        name = name.removesuffix("有限公司") if chance() < 0.5 else name
        at = self.random.randrange(len(name))
        name = name[:at] + self._word(1) + name[at + 1 :] if chance() < 0.15 else name
        address = moved["地址"] if chance() < 0.15 else address
        address = address[6:].replace("栋", "-").removesuffix("室") if chance() < 0.5 else address
        phone = moved["电话"] if chance() < 0.3 else phone
        phone = f"+86 {phone[:3]} {phone[3:7]} {phone[7:]}" if chance() < 0.3 else phone
        values = [address, phone, "{}年{}月{}日".format(*map(int, founded.split("-")))]
        return dict(zip(firm, [name, *("" if chance() < 0.15 else value for value in values)], strict=True))


def write_tables(folder: Path, size: int, seed: int = 0, *, chinese: bool = False) -> None:
    """`left.csv`, `right.csv`, `links.csv`, and `entities.csv`, from which the teacher answers."""
    people = _Firms(seed) if chinese else _People(seed)
    left = list(enumerate(people.new() for _ in range(size)))
    right = [
        (number, people.retyped(person)) for number, person in people.random.sample(left, int(SHARED * size))
    ]
    right += [(number, people.retyped(people.new())) for number in range(size, 2 * size - len(right))]
    people.random.shuffle(right)
    for name, rows in (("left", left), ("right", right)):
        _write(folder / f"{name}.csv", ("id", *rows[0][1]), [(f"{name}{n}", *p.values()) for n, p in rows])
    _write(folder / "links.csv", ("id_a", "id_b"), [(f"left{n}", f"right{n}") for n, _ in right if n < size])
    texts = [(" | ".join(filter(None, person.values())), number) for number, person in left + right]
    _write(folder / "entities.csv", ("text", "intent"), texts)


def _write(path: Path, header: tuple[str, ...], rows: list[tuple[object, ...]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *rows])
