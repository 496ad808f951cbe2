"""Synthetic releases for the benchmark. Every value is a function of an award's number and version."""

import csv
import json
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa

from ledger.api import pin
from ledger.model.editions import day_after
from ledger.model.feeds.feed import LABELS, Feed
from ledger.model.feeds.toml import load_feed
from ledger.storage.store import file_sha256
from projections.scanning import sql

FIRST_EDITION = "2015-01-01"  # so that ten years of editions are all in the past
AWARD_FILE = "us-federal-contract-awards.csv"
WIDE_FILE = "Contracts_PrimeAwardSummaries_2026-01-01_H00M00S00_1.csv"
LIST_COLUMNS = 297

_MACROS = """
    CREATE MACRO pick(seed, salt, n) AS (hash(seed::BIGINT * 1000 + salt) % n)::BIGINT;
    CREATE MACRO skewed(seed, salt, n) AS (n * (pick(seed, salt, 1000000) / 1e6) ** 4)::BIGINT;
    CREATE MACRO code(seed, salt, width) AS 'X' || right('000' || hex(hash(seed::BIGINT * 1000 + salt)), width - 1);
    CREATE MACRO word(seed, salt) AS [
        'ANCHOR', 'BOILER', 'CANOPY', 'DREDGE', 'ELEVATOR', 'FENCE', 'GASKET', 'HANGAR', 'INSPECTION', 'JETTY', 'KEEL',
        'LEVEE', 'MOTOR', 'NOZZLE', 'OVERHAUL', 'PIER', 'QUARRY', 'RADAR', 'SENSOR', 'TURBINE', 'UNIFORM', 'VEHICLE',
        'WHARF', 'X-RAY', 'YARD', 'ZONE', 'AND', 'FOR', 'OF', 'WITH,', 'PER', 'LOT'
    ][1 + pick(seed, salt, 32)];
    CREATE MACRO words(seed, salt) AS concat_ws(' ', word(seed, salt), word(seed, salt + 300), word(seed, salt + 600));
"""


def daily(folder: Path, editions: int, rows: int) -> list[Path]:
    """Pinned releases of the `webtruffle` feed."""
    releases = [folder / day_after(FIRST_EDITION, day) for day in range(editions)]
    if (folder / "pins.toml").exists():
        return releases
    feed, connection, chosen = load_feed("webtruffle"), _connect(), _choose(releases, rows)
    header = [*_columns(feed), *feed.values.bookkeeping, "content_hash", "change_type"]
    # Small editions share a query, since planning one takes longer than running it.
    while batch := dict(islice(chosen, max(1, 20_000 // rows))):
        connection.register("chosen", pa.concat_tables(batch.values()))
        connection.execute(f"CREATE OR REPLACE TABLE batch AS SELECT day, {_values(feed, header)} FROM chosen")
        for release, awards in batch.items():
            release.mkdir(parents=True, exist_ok=True)
            _write_csv(
                connection, f"SELECT * EXCLUDE (day) FROM batch WHERE day = '{release.name}'", release / AWARD_FILE
            )
            _write_manifest(release, header, Counter(awards["label"].to_pylist()))
    pin(folder, pins=folder / "pins.toml")
    return releases


def wide(folder: Path, rows: int) -> Path:
    """One USAspending download, with all 286 columns."""
    if not (folder / WIDE_FILE).exists():
        folder.mkdir(parents=True, exist_ok=True)
        feed = load_feed("usaspending")
        select = f"SELECT {_values(feed, _columns(feed))} FROM (SELECT range AS n, 0 AS v FROM range({rows}))"
        _write_csv(_connect(), select, folder / "part")
        (folder / "part").rename(folder / WIDE_FILE)
    return folder / WIDE_FILE


def wide_lists(folder: Path, editions: int, rows: int) -> list[Path]:
    """Daily downloads of the same awards, with a few more columns. Each award is modified every hundredth day."""
    folder.mkdir(parents=True, exist_ok=True)
    feed = load_feed("usaspending")
    header = _columns(feed)
    header += [f"column_{number}" for number in range(len(header), LIST_COLUMNS)]
    files = [folder / WIDE_FILE.replace("2026-01-01", day_after(FIRST_EDITION, day)) for day in range(editions)]
    for day, file in enumerate(files):
        if not file.exists():
            awards = f"SELECT range AS n, ({day} + range) // 100 - range // 100 AS v FROM range({rows})"
            _write_csv(_connect(), f"SELECT {_values(feed, header)} FROM ({awards})", folder / "part")
            (folder / "part").rename(file)
    return files


def reissue(release: Path, folder: Path) -> Path:
    """The same release, less one row in a hundred."""
    target = folder / release.name
    target.mkdir(parents=True)
    with (release / AWARD_FILE).open(newline="") as source, (target / AWARD_FILE).open("w", newline="") as file:
        header, *rows = csv.reader(source)
        del rows[::100]
        csv.writer(file, lineterminator="\n").writerows([header, *rows])
    _write_manifest(target, header, Counter(row[header.index("change_type")] for row in rows))
    return target


def _choose(releases: list[Path], rows: int) -> Iterator[tuple[Path, pa.Table]]:
    """Each edition repeats 17% of the one before it, and modifies older awards in 8% of its rows."""
    rng, versions = np.random.default_rng(0), np.zeros(len(releases) * rows, np.int64)
    numbers, known = np.empty(0, np.int64), 0
    for release in releases:
        modified = rng.choice(known, rows * 8 // 100 if known else 0, replace=False)
        repeated = rng.choice(numbers, len(numbers) * 17 // 100, replace=False)
        again = np.union1d(repeated, modified).astype(np.int64)
        versions[modified] += 1
        numbers = rng.permutation(np.concatenate([again, known + np.arange(rows - len(again))]))
        labels = np.take(LABELS, np.where(numbers >= known, 0, 1 + np.isin(numbers, modified)))
        known += rows - len(again)
        yield release, pa.table({"n": numbers, "v": versions[numbers], "label": labels, "day": [release.name] * rows})


def _connect() -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect()
    connection.execute(f"SET enable_progress_bar = false; {_MACROS}")
    return connection


def _columns(feed: Feed) -> list[str]:
    return [name for names in feed.groups.values() for name in names]


def _write_csv(connection: duckdb.DuckDBPyConnection, select: str, path: Path) -> None:
    connection.execute(f"COPY ({select}) TO {sql.literal(str(path))} (FORMAT csv)")


def _values(feed: Feed, header: list[str]) -> str:
    return ", ".join(f"{_value(feed, name, salt)} AS {sql.name(name)}" for salt, name in enumerate(header))


def _value(feed: Feed, name: str, salt: int) -> str:
    piid = "code(skewed(n, 1, 2500), 2, 6) || '26F' || lpad(hex(n), 7, '0')"
    key = f"concat_ws('_', 'CONT_AWD', {piid}, '9700', code(n % 9000, 3, 13), '9700')"
    cents = f"(pick(n, {salt}, 1000000) * 10 ** pick(n, 4, 4))::BIGINT + (v + 1) // 2 * 12345"
    amount = f"(({cents}) * 0.01)::VARCHAR"
    group = next((group for group, names in feed.groups.items() if name in names), "")
    owner = {"supplier": "skewed(n, 5, 60000)", "location": "skewed(n, 5, 60000)", "agency": "skewed(n, 1, 2500)"}.get(
        group
    )
    own = {
        feed.key_columns[0]: key,
        "source_url": f"'https://example.com/award/' || {key} || '/'",
        "content_hash": "sha256(n || ' ' || v)",
        "change_type": "label",
        "description": "concat_ws(' ', pick(n, 6, 10000000000), words(n, 7), words(n, 8), words(n + v, 9))",
        "last_modified_date": "(TIMESTAMP '2025-01-01' + to_seconds(pick(n, 10, 9000000)) + to_days(v::INT))::VARCHAR",
        feed.columns.obligated: amount,
    }
    if name in own:
        return own[name]
    if name in feed.values.bookkeeping:
        return "day || 'T06:00:00Z'"
    if name.lower() in feed.amount_columns:
        return f"CASE WHEN pick(n, {salt}, 4) > 0 THEN {amount} END"
    if name.endswith("_date"):
        return f"(DATE '2022-04-04' + pick(n, {salt}, 1500)::INT)::VARCHAR"
    seed = owner or ("n" if "piid" in name else f"skewed(n, {salt // 2}, 300)")
    if name.endswith(("name", "description", "type", "procedure", "license", "aside", "competed")):
        return f"words({seed}, {salt})"
    return f"code({seed}, {salt}, {13 if name.endswith(('id', 'uei')) else 7})"


def _write_manifest(release: Path, header: list[str], labels: dict[str, int]) -> None:
    (release / "schema.json").write_text(json.dumps({"fields": [{"name": name} for name in header]}))
    files = [release / AWARD_FILE, release / "schema.json"]
    manifest = {
        "dataset_id": "us-federal-contract-awards",
        "schema_version": "1.0",
        "target_date": release.name,
        "generated_at": f"{day_after(release.name)}T06:00:00Z",
        "source_window": {"start": day_after(release.name, -2), "end": release.name},
        "source_health": {"status": "ok"},
        "record_count": sum(labels.values()),
        "change_counts": labels,
        "files": {path.name: {"bytes": path.stat().st_size, "sha256": file_sha256(path)} for path in files},
    }
    (release / "manifest.json").write_text(json.dumps(manifest))
