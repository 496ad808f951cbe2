"""One row per changed field, between a membership and the one before it, however many editions back.

`field_changes` explains the updates. `unhashed_changes` has what changed while the content hash did not.
"""

from functools import partial

from projections.projector import Projector
from projections.scanning.fields import content_fields, field_group
from projections.scanning.refs import ROW_DIGESTS
from projections.scanning.scan import DIGEST, release_of
from projections.scanning.steps import Steps


def _changes(label: str, steps: Steps, _: str) -> str:
    return f"""
        SELECT award_id, changed.edition, left(changed.edition, 10)::DATE AS edition_date,
               previous.edition AS previous_edition, previous.edition_date AS previous_edition_date,
               field, {field_group(steps.scan)} AS field_group, "before", "after"
        FROM {steps.differences} AS changed
        SEMI JOIN (FROM {steps.links} WHERE label = '{label}') AS link USING (_position)
        LEFT JOIN {steps.editions} AS previous ON previous._release = {release_of("changed._previous")}
        WHERE {"is_change" if label == "updated" else "is_rewritten"}
    """


def _digests(steps: Steps) -> str:
    """Of each row's exact text, which the content hash is not."""
    columns = {f"column_{number}": name for number, name in enumerate(content_fields(steps.scan))}
    text = f"concat({', chr(0), '.join([*columns, 'NULL'])})"
    rows = steps.scan.texts(steps.scan.segments(steps.releases), columns)
    return f"SELECT edition, _position, {DIGEST.format(text)} AS digest FROM {rows}"


DIGESTS = Projector(ROW_DIGESTS, 1, step=_digests)
FIELD_CHANGES = Projector("field_changes", 1, present=partial(_changes, "updated"), only_grows=True)
UNHASHED_CHANGES = Projector("unhashed_changes", 2, present=partial(_changes, "unchanged"), only_grows=True)
