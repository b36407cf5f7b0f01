"""Stages that only say which way a record goes."""

import re

from headwater.flows.streamsets import el, java
from headwater.flows.streamsets.context import SECRET_NAME, slug, unused
from headwater.flows.streamsets.draft import Draft
from headwater.flows.streamsets.export import UntranslatableError

_USUAL_WINDOW = 1_000_000


def selector(draft: Draft) -> None:
    lanes, default = {}, None
    for number, own in enumerate(draft.config.each("lanePredicates"), 1):
        predicate = own.text("predicate").strip()
        name = unused(
            "other" if predicate == "default" else _lane_name(predicate, number), draft.lanes.values()
        )
        draft.lanes[own.text("outputLane")] = name
        if predicate == "default":
            default = name
        else:
            lanes[name] = draft.condition(predicate)
    if set(draft.lanes) != set(draft.stage.output_lanes):
        raise UntranslatableError("its conditions do not match its lanes")
    if lanes:
        draft.add("select", lanes=lanes, default=default)
    else:
        draft.lanes.clear()


def _lane_name(predicate: str, number: int) -> str:
    """The value that it looks for, where that is all that it does."""
    node = el.parse(predicate)[0]
    plain = (
        node.text == "==" and node.parts[1].kind in ("text", "integer") and not SECRET_NAME.search(predicate)
    )
    name = slug(node.parts[1].text, "") if plain else ""
    return name if re.fullmatch(r"[a-z][\w-]{0,24}", name) and name != "input" else f"lane-{number}"


def deduplicator(draft: Draft) -> None:
    """Its second lane, of duplicates, has been left out if it leads only to the trash."""
    config = draft.config
    if draft.stage.output_lanes[1:]:
        raise UntranslatableError("its duplicates go on to another stage, and here they can only be trashed")
    window = draft.context.number(config.text("recordCountWindow", str(_USUAL_WINDOW)))
    if window < _USUAL_WINDOW or draft.context.number(config.text("timeWindowSecs", "0")):
        raise UntranslatableError("it forgets rows after a time or a count, and deduplicate does not")
    every = config.choice("compareFields", {"ALL_FIELDS": True, "SPECIFIED_FIELDS": False})
    draft.add(
        "deduplicate", key=None if every else list(map(java.field_name, config.texts("fieldsToCompare")))
    )
    draft.note(f"Rows are remembered across restarts, and not only the last {window:,}.")


def trash(draft: Draft) -> None:
    draft.add("trash")


def to_error(draft: Draft) -> None:
    draft.check("false")
    draft.add("trash")


def identity(draft: Draft) -> None:
    """Nothing is added, so the rows pass as they are."""


def delay(draft: Draft) -> None:
    draft.note("Rows are not delayed.")
