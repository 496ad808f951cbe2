"""The main job, on real files whose answers were computed independently."""

from tests.support.command import assert_figures, query, run
from tests.support.releases import NASA


def test_real_downloads_load_with_one_append(url, samples, real_expected):
    run("init", url, "--feed", "usaspending")
    run("append", url, samples / "real" / "downloads")
    assert_figures(url, real_expected["downloads"] | {"editions": 4, "edition": "2026-02-25T19:21:10"})
    assert query(url, "SELECT DISTINCT supplier_id_scheme AS s FROM suppliers WHERE supplier_id LIKE 'uei:%'") == [
        {"s": "uei"}
    ]
    assert run("summary", url, "--json", "--edition", "2026-02-25").json["editions"] == 4
    assert run("summary", url, "--json", "--edition", "2026-02-25T19:07:58").json["editions"] == 2
    run("verify", url, "--deep")


def test_nasa_lists_load_through_a_users_feed(url, samples, real_expected):
    run("init", url, "--feed", NASA)
    run("append", url, samples / "real" / "nasa")
    assert_figures(url, real_expected["nasa"])
