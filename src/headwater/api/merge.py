"""Lists the entities that seem to be one thing, and makes them one through old-entity.csv.

Pairs that distinct.csv lists have been judged to be two things, and are left out.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from headwater.api.context import Context
from headwater.datasets.build import details_of
from headwater.datasets.duplicates import COMPLETE, overlaps
from headwater.datasets.groups import never_together, plain_name, unambiguous
from headwater.datasets.plan import Plan
from headwater.datasets.published import Published
from headwater.model.columns import ENTITY, QUALITY, RESOURCE
from headwater.model.errors import UsageError
from headwater.store.store import EDITS
from headwater.workspace.rule_tables import OLD_ENTITY_HEADER
from headwater.workspace.table import Table

_SHOWN = ("organisation", "reference", "name")
_PAIRS = pl.Schema({"old_entity": pl.Int64, "entity": pl.Int64})

# Where each old entity ends up; None if it is retired.
Redirects = Mapping[int, int | None]


@dataclass(frozen=True)
class Merging:
    """The rows that `merge` adds to old-entity.csv, or would."""

    dataset: str
    # `old_entity` and the `entity` that is kept, each with its organisation, reference and name.
    pairs: pl.DataFrame
    # The duplicates that were left alone for not being sure.
    unsure: int = 0
    written: bool = False


def duplicates(context: Context, dataset: str) -> pl.DataFrame:
    plan = Plan.of(context.folder, dataset)
    return _duplicates(_built(context, dataset), plan)


def keep_apart(context: Context, dataset: str, pairs: Sequence[tuple[int, int]], note: str = "") -> int:
    """Records that these are not duplicates, and returns how many pairs that is news of."""
    with context.store.locked(EDITS):
        plan = Plan.of(context.folder, dataset)
        known = set(_entities(_built(context, dataset)).select("entity").collect().to_series())
        for one, other in pairs:
            if one == other or not {one, other} <= known:
                raise UsageError(f"{one} and {other} are not two entities of {dataset}.")
        new = sorted({(min(pair), max(pair)) for pair in pairs} - _apart(plan))
        cells = {"notes": note, "entry-date": plan.today.isoformat()}
        rows = [{"entity": str(one), "other": str(other)} | cells for one, other in new]
        if rows:
            _distinct(plan).append(list(rows[0]), rows)
    return len(new)


def _distinct(plan: Plan) -> Table:
    return plan.book.table("distinct", "entity", "other")


def _apart(plan: Plan) -> set[tuple[int, int]]:
    """The lower number first. A judgement follows an entity that has since been merged."""
    redirects = plan.entity_rules.redirects
    listed = _distinct(plan).each(lambda row: (row.integer("entity"), row.integer("other")))
    pairs = ([redirects.get(entity) or entity for entity in pair] for pair in listed)
    return {(min(pair), max(pair)) for pair in pairs if max(map(abs, pair)) < 2**63}


def merge(
    context: Context,
    dataset: str,
    pairs: Sequence[tuple[int, int]] | None,
    confirm: Callable[[Merging], bool],
) -> Merging:
    context.folder.dataset(dataset)
    with context.store.locked(EDITS, lambda: context.progress("Waiting for another run", 0, 1)):
        plan, published = Plan.of(context.folder, dataset), _built(context, dataset)
        redirects, entities = plan.entity_rules.redirects, _entities(published).collect()
        if pairs is None:
            found = _duplicates(published, plan)
            moves, unsure = _sure_moves(found), found.filter(~pl.col("sure")).height
        else:
            moves, unsure = _checked(dataset, pairs, entities["entity"], redirects), 0
        old, kept = (
            _described(moves, "old_entity", "old_", entities),
            _described(moves, "entity", "", entities),
        )
        merging = Merging(dataset, old.hstack(kept), unsure)
        if not confirm(merging) or moves.is_empty():
            return merging
        _write(plan, moves, "same shape and name" if pairs is None else "merged")
    return replace(merging, written=True)


def _built(context: Context, dataset: str) -> Published:
    if published := Published.of(context.store, dataset):
        return published
    raise UsageError(f"{dataset} has not been built. Run `headwater build {dataset}` first.")


def _entities(published: Published, *more: pl.Expr) -> pl.LazyFrame:
    entities = published.scan("entity")
    columns = entities.collect_schema()
    shown = (pl.col(name) if name in columns else pl.lit(None, pl.String).alias(name) for name in _SHOWN)
    return entities.select(pl.col(ENTITY).alias("entity"), *shown, *more)


def _described(pairs: pl.DataFrame, column: str, prefix: str, entities: pl.DataFrame) -> pl.DataFrame:
    found = pairs.select(entity=column).join(entities, on="entity", how="left", maintain_order="left")
    return found.select(pl.col("entity").alias(column), pl.col(_SHOWN).name.prefix(prefix))


def _duplicates(published: Published, plan: Plan) -> pl.DataFrame:
    """Entities that have been merged or retired since the build are left out."""
    redirects = plan.entity_rules.redirects
    if not (shapes := details_of(published.publication).shapes):
        raise UsageError(f"{published.publication.name} has no geometry, by which duplicates are found.")
    authoritative = (pl.col(QUALITY) == "authoritative").alias("authoritative")
    scan = _entities(published, pl.coalesce(shapes).alias("shape"), authoritative)
    entities = scan.filter(~pl.col("entity").is_in(list(redirects))).sort("entity").collect()
    found = overlaps(entities["shape"]).sort("left", "right")
    left, right = (entities.drop("shape")[found[side]] for side in ("left", "right"))
    pairs = left.select("entity", *_SHOWN).with_columns(
        right["entity"].alias("other"),
        *(right[name].alias(f"other_{name}") for name in _SHOWN),
        found["match"],
        overlap=found["left_share"].round(3),
        other_overlap=found["right_share"].round(3),
        keep=right["entity"].zip_with(right["authoritative"] & ~left["authoritative"], left["entity"]),
    )
    apart = pl.DataFrame(list(_apart(plan)), {"entity": pl.Int64, "other": pl.Int64}, orient="row")
    pairs = pairs.join(apart, on=apart.columns, how="anti", maintain_order="left")
    alike = (pl.col("match") == COMPLETE) & (plain_name(pl.col("name")) == plain_name(pl.col("other_name")))
    seen = published.scan("entry").select(pl.col(ENTITY).replace(redirects), RESOURCE).collect()
    groups = never_together(unambiguous(pairs.filter(alike)), seen, RESOURCE)
    return pairs.with_columns(sure=alike.fill_null(False) & pl.col("entity").is_in(groups[ENTITY].implode()))


def _sure_moves(found: pl.DataFrame) -> pl.DataFrame:
    """Of three that are alike, two go straight to the best."""
    old = pl.when(pl.col("keep") == pl.col("entity")).then("other").otherwise("entity")
    moves = found.filter("sure").select(old_entity=old, entity="keep")
    return moves.filter(~pl.col("entity").is_in(moves["old_entity"].implode())).sort("old_entity")


def _checked(
    dataset: str, pairs: Sequence[tuple[int, int]], built: pl.Series, redirects: Redirects
) -> pl.DataFrame:
    """The pairs that are still to be merged, each with the entity that its second has become."""
    moves: dict[int, int] = {}
    named = {redirects.get(entity) or entity for pair in pairs for entity in pair}
    known = set(built.filter(built.is_in([entity for entity in named if abs(entity) < 2**63])))

    def end(entity: int) -> int:
        if (found := redirects.get(entity, entity)) is None:
            raise UsageError(f"Entity {entity} is retired. Delete its row of old-entity.csv to restore it.")
        if found not in known:
            raise UsageError(f"{dataset} has no entity {found}. If it is new, run `headwater build` first.")
        while found in moves:
            found = moves[found]
        return found

    for old, kept in pairs:
        now, target = end(old), end(kept)
        if old == target:
            problem = "with itself" if old == kept else f"into {kept}, which leads back to it in a loop"
            raise UsageError(f"Entity {old} cannot be merged {problem}.")
        if now not in (old, target):
            raise UsageError(f"Entity {old} has already been merged into {now}. Merge that one instead.")
        if now == old:
            moves[old] = target
    return pl.DataFrame(list(moves.items()), _PAIRS, orient="row")


def _write(plan: Plan, moves: pl.DataFrame, note: str) -> None:
    table = plan.book.table("old-entity", "old-entity", "status")
    cells = {"status": "301", "entry-date": plan.today.isoformat()}
    if not (layout := table.layout()) or "notes" in layout.columns:
        cells["notes"] = note
    rows = ({"old-entity": str(old), "entity": str(kept)} | cells for old, kept in moves.iter_rows())
    table.append(OLD_ENTITY_HEADER, rows)
