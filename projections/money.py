"""Amounts as people read them."""

from decimal import Decimal


def money(amount: Decimal | None, *, signed: bool = False) -> str:
    if amount is None:
        return "none"
    if amount < 0:
        return f"-${amount.copy_abs():,.2f}"
    sign = "+" if signed and amount else ""
    return f"{sign}${amount.copy_abs():,.2f}"
