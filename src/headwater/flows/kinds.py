"""Every type of stage, by the name that a flow gives it. Each is loaded only when it is used."""

from importlib import import_module

from headwater.flows.stage import Stage

ORIGINS = {
    "http": "origins.http:Http",
    "files": "origins.files:Files",
    "sql": "origins.query:Sql",
    "dataset": "origins.query:Dataset",
    "supply": "origins.supply:Supplies",
    "container": "origins.container:Container",
}
STAGES = {
    "select": "stages.select:Select",
    "trash": "stages.select:Trash",
    "keep": "stages.fields:Keep",
    "remove": "stages.fields:Remove",
    "rename": "stages.fields:Rename",
    "name": "stages.fields:Name",
    "convert": "stages.convert:Convert",
    "compute": "stages.compute:Compute",
    "parse-json": "stages.nested:ParseJson",
    "flatten": "stages.nested:Flatten",
    "explode": "stages.nested:Explode",
    "mask": "stages.mask:Mask",
    "lookup": "stages.lookup:Lookup",
    "deduplicate": "stages.deduplicate:Deduplicate",
    "reproject": "stages.reproject:Reproject",
    "validate": "stages.validate:Validate",
    "python": "stages.python:Python",
}
DESTINATIONS = {"table": "destinations:Table", "file": "destinations:File", "ontology": "ontology:Ontology"}
KINDS = ORIGINS | STAGES | DESTINATIONS


def kind(name: str) -> type[Stage]:
    module, _, own = KINDS[name].partition(":")
    found: type[Stage] = getattr(import_module(f"headwater.flows.{module}"), own)
    return found
