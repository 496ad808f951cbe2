"""Publishing as Parquet: whole views behind a pointer, and the changelog at a fixed path."""

from collections.abc import Collection, Iterable
from datetime import timedelta
from typing import TYPE_CHECKING

from msgspec.structs import replace

from ledger.errors import WrongUsage, listed
from ledger.storage.store import Store
from ledger.storage.urls import Url
from projections.engine.engine import Engine
from projections.engine.sharing import store_parts
from projections.projectors.changelog.rows import CHANGELOG
from projections.publishing import changelog_layout, layout
from projections.publishing.changelog import ChangelogPublisher
from projections.publishing.choosing import chosen_views
from projections.publishing.pruning import MIN_AGE, prune
from projections.publishing.publication import Publication, PublishedView
from projections.publishing.target import Target
from projections.publishing.whole_views import ViewsPublisher
from projections.publishing.writing import FILE_BYTES

if TYPE_CHECKING:
    from projections.views import Views


def publish(
    views: "Views",
    *,
    to: Url | Store | None = None,
    names: Iterable[str] = (),
    drop: Collection[str] = (),
    keep: int | None = None,
    min_age: timedelta = MIN_AGE,
    file_bytes: int = FILE_BYTES,
) -> Publication:
    """Publish the named views, by default the safe ones, and all that the target serves except those in `drop`.

    A view that this point already has is written again only if its projector's version has risen. The changelog stands
    apart from the pointers, so naming it alone leaves the whole views as they are.
    """
    engine = views.engine
    engine.require_lasting("publish")
    if keep is not None and keep < 1:
        raise WrongUsage("Keep at least one publication.")
    if CHANGELOG.name in drop:
        raise WrongUsage(
            "No pointer leads to the changelog, so it cannot be dropped. To end it, delete the target's folders "
            f"{changelog_layout.FILES} and {changelog_layout.RECEIPTS}."
        )
    asked_for = list(names)
    chosen = chosen_views(engine, asked_for, drop)
    target = Target.of(engine.ledger, to)
    target.claim(engine.ledger.id)
    # Whichever is asked for, neither the changelog nor the pointers there may come from a fork of this log.
    changelog = ChangelogPublisher(engine, target)
    whole_views = [name for name in chosen if name != CHANGELOG.name]
    if whole_views or drop:
        publication = ViewsPublisher(engine, target, file_bytes).run(whole_views, drop, asked_for)
    else:
        publication = _without_whole_views(engine, target)
    if CHANGELOG.name in chosen or (changelog.is_present and not engine.history.is_cut):
        publication = _with_changelog(publication, changelog)
    store_parts(engine)
    folder = layout.publication_folder(publication.checkpoint, publication.edition)
    if keep is None:
        # Pruning spares what was published for an edition. The receipt shows that only if the history is cut.
        if whole_views and engine.history.asked_edition and not engine.history.is_cut:
            target.put_if_absent(f"{folder}/{layout.KEEP}", b"")
        return publication
    return replace(publication, pruned=prune(target, keep, min_age, spare=folder))


def _without_whole_views(engine: Engine, target: Target) -> Publication:
    """Says which views the target goes on serving at an earlier checkpoint."""
    publication = Publication.unchanged(engine.history, target.store.url)
    pointers = target.pointers_of(engine.ledger)
    is_behind = pointers and pointers[-1].checkpoint < engine.history.checkpoint
    pointer = target.pointer(pointers[-1].key) if is_behind else None
    if pointer is None or not pointer.views:
        return publication
    engine.ledger.observer.warning(
        f"In {target.store.url}, these stay at checkpoint {pointer.checkpoint}: {listed(pointer.views)}. "
        "Publish without `view=` to bring them along with the changelog."
    )
    return replace(publication, left_behind=list(pointer.views))


def _with_changelog(publication: Publication, changelog: ChangelogPublisher) -> Publication:
    receipt = changelog.run()
    view = PublishedView(changelog_layout.FILES, receipt.rows, receipt.files, receipt.bytes)
    return replace(
        publication,
        status="published" if changelog.added else publication.status,
        views=publication.views | {CHANGELOG.name: view},
        changelog_files=changelog.added,
    )
