"""The builds that follow a data manager's change, and collecting one endpoint."""

from collections.abc import Sequence

from msgspec import Struct

from headwater.api.collect import collect
from headwater.api.context import Context
from headwater.datasets.build import Builder
from headwater.model.built import Summary
from headwater.model.errors import HeadwaterError
from headwater.workspace.folder import WorkspaceFolder


class Outcome(Struct, tag_field="kind", tag="outcome"):
    message: str
    built: list[Summary] = []
    # Why the fetch or the build failed. What was written before that stays.
    failure: str = ""


def afresh(context: Context) -> Context:
    folder = WorkspaceFolder(context.folder.root, context.folder.today)
    folder.policy = context.folder.policy
    return context._replace(folder=folder)


def build(context: Context, datasets: Sequence[str], message: str) -> Outcome:
    """Of these datasets, those that have files or have been published."""
    folder, store, executor, progress, _ = afresh(context)
    try:
        published = store.catalogue.publications()
        fed = [name for name in datasets if name in published or folder.resources(folder.dataset(name))]
        return Outcome(message, list(Builder(folder, store, executor, progress).build(fed)) if fed else [])
    except HeadwaterError as error:
        return Outcome(message, failure=str(error))


def collect_one(context: Context, name: str, endpoint: str) -> Outcome:
    collection = context.folder.collection(name)
    # A folder serves one command, so this one need know of no other endpoint.
    collection.endpoints = {endpoint: collection.endpoints[endpoint]}
    if not (results := collect(context, [name])):
        return Outcome(
            "", failure="It was not fetched, since it or its sources have not started or have ended."
        )
    if results[0].outcome == "failed":
        return Outcome("", failure=f"It could not be fetched: {results[0].cause}")
    datasets = {dataset for source in collection.sources.get(endpoint, []) for dataset in source.datasets}
    said = "It gave a new file." if results[0].outcome == "new" else "Its file has not changed."
    return build(context, sorted(datasets), said)
