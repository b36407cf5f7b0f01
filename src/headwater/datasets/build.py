"""Builds datasets, each after the datasets that it needs, unless nothing has changed."""

import dataclasses
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor

import msgspec
from msgspec.structs import replace

from headwater.datasets.plan import Plan
from headwater.datasets.verdict import HeldBackError, Verdict
from headwater.model.built import Built, Summary
from headwater.model.dataset import RESERVED, sql_name
from headwater.model.errors import ConfigError, Place, UsageError, suggest
from headwater.model.patterns import SlowPatternError
from headwater.model.progress import Progress
from headwater.read import gdal_pool
from headwater.store.catalogue import Publication
from headwater.store.collected import send_resources
from headwater.store.store import Store
from headwater.workspace.folder import WorkspaceFolder


def details_of(publication: Publication) -> Built:
    return msgspec.json.decode(publication.details, type=Built)


def with_categories(plan: Plan, store: Store) -> Plan:
    """From the category datasets as last published, or else from copies of them; and what its checks read."""
    published = store.catalogue.publications()
    categories: dict[str, Sequence[str]] = {}
    for name in plan.category_datasets:
        if name in published and details_of(published[name]).summary.entities:
            entities = store.scan(published[name], "entity")
            categories[name] = entities.select("reference").drop_nulls().collect()["reference"].to_list()
        else:
            categories[name] = plan.workspace.listed_categories(name)
    inputs = [published[name].fingerprint for name in plan.checked_against if name in published]
    return dataclasses.replace(plan.with_categories(categories), check_inputs=inputs)


class Builder:
    def __init__(
        self, workspace: WorkspaceFolder, store: Store, executor: Executor, progress: Progress
    ) -> None:
        self._workspace, self._store, self._executor, self._progress = workspace, store, executor, progress

    def build(self, names: Sequence[str]) -> Iterator[Summary]:
        """Every dataset that has resources, if none is named."""
        # Every plan is made first, so that a mistake in any table stops the run before it changes anything.
        plans: dict[str, Plan | None] = {}
        for name in names or self._buildable():
            self._plan(name, plans)
        failed: list[Verdict] = []
        built = []
        for plan in filter(None, plans.values()):
            try:
                send_resources(self._workspace, plan.dataset.collection, self._progress)
                yield self._build(with_categories(plan, self._store))
                built.append(plan.dataset.name)
            except HeldBackError as held:
                failed += held.verdicts
        if failed:
            raise HeldBackError(failed, built)

    def _buildable(self) -> list[str]:
        known = self._workspace.dataset_names
        fed = set(self._store.catalogue.publications()).intersection(known)
        for collection in self._workspace.collections():
            for name in {name for resource in collection.resources for name in resource.datasets}:
                place = Place(collection.table("resource").name)
                if name not in known:
                    remedy = suggest(name, known, f"Declare it in datasets/{name}.yaml.")
                    raise ConfigError(place, f"there is no dataset '{name}'", remedy)
                fed.add(name)
        return sorted(fed)

    def _plan(self, name: str, plans: dict[str, Plan | None]) -> None:
        if name in plans:
            return
        if sql_name(name) in RESERVED:
            raise UsageError(f"'{name}' is reserved, and cannot be built as a dataset.")
        plans[name] = None
        plan = Plan.of(self._workspace, name)
        plan.entity_rules  # noqa: B018 - read now for its mistakes
        for needed in (*plan.category_datasets, *plan.checked_against):
            if self._has_resources(needed):
                self._plan(needed, plans)
        del plans[name]
        plans[name] = plan

    def _has_resources(self, name: str) -> bool:
        workspace = self._workspace
        if name in workspace.declared:
            return bool(workspace.resources(workspace.dataset(name)))
        row = workspace.specification.datasets.get(name)
        resources = workspace.collection(row["collection"] or name).resources if row else []
        return any(name in resource.datasets for resource in resources)

    def _build(self, plan: Plan) -> Summary:
        name = plan.dataset.name
        if summary := self._unchanged(plan):
            return summary
        with self._store.locked(name, lambda: self._progress(f"{name}: waiting for another run", 0, 1)):
            # Outlines mostly come in formats that need GDAL, which can load while the rest does.
            if any(field.datatype in ("multipolygon", "geometry") for field in plan.dataset.published):
                gdal_pool.warm_up()
            from headwater.datasets.publish import run_and_publish

            def progress(step: str, done: int, total: int) -> None:
                self._progress(f"{name}: {step.lower()}", done, total)

            self._prepare_to_mend(name)
            try:
                return self._unchanged(plan) or run_and_publish(plan, self._store, self._executor, progress)
            except SlowPatternError as slow:
                cited = (own for own in plan.book.citations.values() if f"pattern={slow.args[0]}" in own.text)
                rule = next(cited, None)
                raise (ConfigError(rule.place, slow.problem, slow.remedy) if rule else slow) from None

    def _prepare_to_mend(self, name: str) -> None:
        """`verify` blanks the fingerprint of a dataset that it finds damaged."""
        if (last := self._store.catalogue.publication(name)) and not last.fingerprint:
            from headwater.store.damage import discard_damaged

            discard_damaged(self._store, last)

    def _unchanged(self, plan: Plan) -> Summary | None:
        last = self._store.catalogue.publications().get(plan.dataset.name)
        if last is None:
            self._store.check_name(plan.dataset.name, "dataset")
        if last is None or last.fingerprint != plan.key or not self._store.holds(last):
            return None
        built = details_of(last)
        return (
            replace(built.summary, redone=0, changed=False)
            if built.built_on <= plan.today < built.valid_until
            else None
        )
