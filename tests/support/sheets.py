"""One clean file, and ways to save it again."""

import csv
import io

HEADER = ["id", "amount", "supplier", "note", "signed", "zip", "small", "units", "seen"]
ROWS = [
    ["A1", "1234.00", "S1", "Café roof", "2026-01-05", "00501", "t", "1200", "2026-01-05 09:30:00"],
    ["A2", "55000.50", "S2", 'Paint, "white"', "2026-02-17", "20001", "f", "3000", "2026-02-17 10:00:00"],
    ["A3", "-20.25", "S1", "", "2025-12-31", "02134", "f", "45000", "2025-12-31 23:59:59"],
    ["A4", "", "S3", "Two\nlines", "", "99501", "t", "", "2026-01-02 00:00:00"],
    ["A5", "-1000000.00", "S4", "Fence", "2026-03-01", "10001", "f", "12", "2026-03-01 08:15:00"],
]
ALL_NEW, ALL_UNCHANGED = (len(ROWS), 0, 0), (0, len(ROWS), 0)


def saved(rows=(HEADER, *ROWS), encoding="utf-8", **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return text.getvalue().encode(encoding)


def respelt(column, spell, *, blanks=False):
    """The clean file, with the filled cells of one column (or its blank ones) spelt in another way."""
    at = HEADER.index(column)
    rows = [[*row[:at], spell(row[at]) if bool(row[at]) != blanks else row[at], *row[at + 1 :]] for row in ROWS]
    return saved([HEADER, *rows])


CLEAN = saved()
