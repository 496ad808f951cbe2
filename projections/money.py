"""Amounts as people read them."""

from decimal import Decimal


def money(amount: Decimal | None, *, signed: bool = False) -> str:
    if amount is None:
        return "none"
    return f"{'-' if amount < 0 else '+' if signed and amount else ''}${amount.copy_abs():,.2f}"
