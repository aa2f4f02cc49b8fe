"""Long whole numbers that arrive as floats, as every number in a workbook does."""

from decimal import Decimal

EXACT_IN_A_FLOAT = 2**53


def whole_number(value: float) -> int:
    """Beyond a float's precision, only 15 digits are known. The rest are zeros, as Excel shows them."""
    return int(value) if abs(value) < EXACT_IN_A_FLOAT else int(Decimal(f"{value:.15g}"))


def without_exponent(value: object) -> str:
    """As `str`, which would write a long whole number as 1.1e+17."""
    if type(value) is float and value.is_integer() and abs(value) >= EXACT_IN_A_FLOAT:
        return str(whole_number(value))
    return str(value)
