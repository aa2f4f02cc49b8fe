"""Units of measure, by their English and Chinese spellings."""

import re
from decimal import Decimal
from functools import cache

_SPELLINGS = {
    "ml": {
        "milli liter": "ml millilitres? milliliters? cc 毫升",
        "centi liter": "cl",
        "liter": "l ltr litres? liters? 升 公升",
        "fluid_ounce": r"fl\.?\s?oz",
        "gallon": "gal gallons? 加仑",
    },
    "g": {
        "milli gram": "mg 毫克",
        "gram": "g grams? 克",
        "kilo gram": "kgs? kilos? kilograms? 千克 公斤",
        "500 gram": "斤",
        "ounce": "oz ounces? 盎司",
        "pound": "lbs? pounds? 磅",
    },
    "mm": {
        "milli": "mm millimetres? millimeters? 毫米",
        "centi": "cm centimetres? centimeters? 厘米 公分",
        "1": "m metres? meters? 米",
        "kilo": "km kilometres? kilometers? 千米 公里",
        "inch": 'in inch inches " 英寸',
        "foot": "ft foot feet 英尺",
    },
    "gb": {"giga": "gb", "tera": "tb"},
    "w": {"1": "w watts? 瓦", "kilo": "kw 千瓦"},
    "": {"kilo": "k"},
}
"""Under each base unit, the other units as products of `scipy.constants`."""
_BASES = {"ml": "milli liter", "g": "gram", "mm": "milli", "gb": "giga", "w": "1", "": "1"}
_NOT_IN_TEXT = ("inch", "foot")
"""A screen of 32 inches is also called a 32."""

_UNITS = [
    (base, size, "|".join(spellings.split()))
    for base, units in _SPELLINGS.items()
    for size, spellings in units.items()
]
_IN_TEXT = "|".join(spelled for base, size, spelled in _UNITS if base and size not in _NOT_IN_TEXT)
UNIT_IN_TEXT = rf"\d{{1,9}}(?:[.,]\d{{1,3}})? ?(?:{_IN_TEXT})"
"""A number with its unit."""


@cache
def in_base_unit(spelling: str) -> tuple[Decimal, str] | None:
    """The factor and the base unit. None for an unknown unit."""
    for base, size, spelled in _UNITS:
        if re.fullmatch(rf"({spelled})\.?", spelling):
            return Decimal(f"{_size(size) / _size(_BASES[base]):.9g}"), base
    return None


def _size(product: str) -> float:
    from scipy import constants

    size = 1.0
    for factor in product.split():
        size *= int(factor) if factor.isdecimal() else getattr(constants, factor)
    return size
