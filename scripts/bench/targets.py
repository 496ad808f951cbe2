"""The closing table: each target as a ratio of two figures from this run."""

from scripts.bench.measure import Run

HEADER = "| Work | Figure | Against | Ratio | Target |\n| --- | --: | --: | --: | --- |"

ROWS: list[str] = []


def compare_times(work: str, run: Run, other: Run, most: float | None = None) -> None:
    _add(work, f"{run.seconds:.2f} s", f"{other.seconds:.2f} s", run.seconds / other.seconds, most)


def compare_sizes(work: str, size: float, other: float, most: float | None = None) -> None:
    _add(work, f"{size / 1e6:,.1f} MB", f"{other / 1e6:,.1f} MB", size / other, most)


def _add(work: str, figure: str, against: str, ratio: float, most: float | None) -> None:
    target = "" if most is None else f"{most:.3g}: {'met' if ratio <= most else 'MISSED'}"
    ROWS.append(f"| {work} | {figure} | {against} | {ratio:.3f} | {target} |")
    print(f"| **{work}** | | | | {figure} against {against} is {ratio:.3f}. {target} |", flush=True)
