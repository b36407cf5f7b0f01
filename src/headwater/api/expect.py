"""Runs the checks of expect.csv on published datasets."""

from collections.abc import Sequence

from headwater.api.context import Context
from headwater.datasets.expect import Checker
from headwater.datasets.plan import Plan
from headwater.datasets.verdict import Verdict
from headwater.model.errors import UsageError

__all__ = ["Verdict", "expect"]


def expect(context: Context, datasets: Sequence[str]) -> list[Verdict]:
    folder, store = context.folder, context.store
    published = store.catalogue.publications()
    names = list(dict.fromkeys(datasets)) or [name for name in published if name in folder.dataset_names]
    if not names:
        raise UsageError("No dataset has been built. Run `headwater build` first.")
    verdicts: list[Verdict] = []
    for done, name in enumerate(names):
        context.progress(f"Checking {name}", done, len(names))
        plan = Plan.of(folder, name)
        if name not in published:
            raise UsageError(f"{name} has not been built. Run `headwater build {name}` first.")
        if checks := plan.expectations.of(name):
            entities, entries, resources = (
                store.scan(published[name], table) for table in ("entity", "entry", "resource")
            )
            verdicts += Checker(plan, store, entities, entries, resources.collect()).run(checks)
    return verdicts
