"""Small ledgers to publish, and a reader that uses none of our code."""

import json

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq

from projections.projector import Projector
from tests.support.command import run
from tests.support.releases import PLAIN, award, plain_file

DAYS = {
    "2026-01-01": [award("A", "10.00"), award("B", "5.00", note="=1+1"), award("C", "")],
    "2026-01-02": [award("A", "12.50"), award("D", "1.005", supplier="S2")],
    "2026-01-03": [award("A", "12.50"), award("B", "1.00", note='zwölf,\n"x"')],
}


def small_ledger(url, folder, days=DAYS):
    run("init", url, "--feed", PLAIN)
    run("append", url, *(plain_file(folder, edition, rows) for edition, rows in days.items()))
    return url


def by_text(rows):
    return sorted(rows, key=lambda row: json.dumps(row, default=str, sort_keys=True))


def public_rows(views, name):
    """A view as it is published, from a ledger that was loaded from local files."""
    rows = views.table(name).to_pylist()
    if name == "releases":
        rows = [row | {"files": [file | {"url": None} for file in row["files"]]} for row in rows]
    return by_text(rows)


def own_view(version, select="SELECT 1 AS answer"):
    return Projector("own", version, lambda scan: select)


def hooked(store, hook):
    """Calls `hook(key, write)` in place of each write."""
    for verb in ("create", "delete"):
        call = getattr(store, verb)
        setattr(store, verb, lambda key, *rest, call=call: hook(key, lambda: call(key, *rest)))
    return store


class Reader:
    def __init__(self, target):
        self.fs, self.root = fsspec.url_to_fs(str(target), skip_instance_cache=True, use_listings_cache=False)

    def paths(self):
        return [path.removeprefix(f"{self.root}/") for path in self.fs.find(self.root)]

    def json(self, key):
        return json.loads(self.fs.cat_file(f"{self.root}/{key}"))

    def pointer(self):
        pointers = [key for key in self.paths() if key.startswith("pointers/")]
        return self.json(max(pointers)) if pointers else None

    def table(self, folder):
        paths = self.fs.glob(f"{self.root}/{folder}/*.parquet")
        return pa.concat_tables(pq.ParquetFile(pa.BufferReader(self.fs.cat_file(path))).read() for path in paths)

    def rows(self, view="latest_observed"):
        return by_text(self.table(self.pointer()["views"][view]).to_pylist())
