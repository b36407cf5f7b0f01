"""What Geoconnex needs to harvest a mapping: an image's build folder, and the entry for its registry."""

import csv
import gzip
import io
import re
from pathlib import Path
from typing import IO, NamedTuple, cast

import msgspec

from headwater.files import replacing
from headwater.model.errors import ConfigError
from headwater.model.settings import Settings
from headwater.publish.bulk.documents import Choices, Published, write_documents
from headwater.publish.bulk.mapping import HOST, PAGE, BulkMapping
from headwater.store.store import Store

_DOCUMENTS = "documents.ndjson.gz"
_CONTAINERFILE = f"""\
# Written by `headwater bulk package`. With no arguments, the image prints the documents that were valid then.
# Any base with gzip will do.
ARG BASE=docker.io/library/busybox:stable
FROM ${{BASE}}
COPY {_DOCUMENTS} /{_DOCUMENTS}
ENTRYPOINT ["gzip", "-dc", "/{_DOCUMENTS}"]
"""
_URL = r"https?://\S+", "Give a URL."
_FORMS = {
    "image": (
        r"[\w.:-]+(/[a-z0-9._-]+)+(:[\w.-]+)?(@\w+:\w+)?",
        "Give a public one, as in ghcr.io/you/name:latest.",
    ),
    "contact-email": (r"[^@\s]+@[^@\s]+", "Give an email address."),
    "documentation": _URL,
    "source-code": _URL,
    "folder": (
        r"\w[\w-]*(/\w[\w-]*)*",
        "Set `folder` to words with / between them, as in your-agency/gauges.",
    ),
}


class Registry(Settings, frozen=True):
    image: str
    description: str
    contact_email: str
    documentation: str
    source_code: str
    contact_name: str = ""
    folder: str = ""
    html_landing_pages: bool = True
    add_mainstems: bool = False


class Package(NamedTuple):
    # The image's build context.
    path: Path
    # The folder to copy into Geoconnex's registry.
    namespace: Path
    image: str
    published: Published


def write_package(root: Path, store: Store, mapping: BulkMapping, to: Path, choices: Choices) -> Package:
    """A run that fails leaves the last package as it was."""
    registry = _registry(mapping)
    # With no name or time in it, the same documents give the same layer.
    with (
        replacing(to / _DOCUMENTS) as draft,
        draft.open("wb") as file,
        gzip.GzipFile("", "wb", 3, file, 0) as out,
    ):
        published = write_documents(root, store, mapping, cast(IO[bytes], out), choices)
    namespace = to / "namespaces/bulk" / registry.folder
    for path, text in {
        to / "Containerfile": _CONTAINERFILE,
        namespace / f"{namespace.name}.csv": _redirect(mapping),
        namespace / "metadata.json": _metadata(registry),
    }.items():
        with replacing(path) as draft:
            draft.write_bytes(text.encode())
    return Package(to, namespace, registry.image, published)


def _registry(mapping: BulkMapping) -> Registry:
    if "registry" not in mapping.settings:
        raise ConfigError(mapping.settings.where, "a package needs `registry`", f"{PAGE} has an example.")
    settings = mapping.settings.child("registry")
    registry = settings.convert(Registry)
    registry = msgspec.structs.replace(registry, folder=registry.folder or mapping.name)
    for key, (pattern, remedy) in _FORMS.items():
        if not re.fullmatch(pattern, value := getattr(registry, key.replace("-", "_"))):
            raise ConfigError(settings.place(key), f"{key} cannot be '{value}'", remedy)
    return registry


def _redirect(mapping: BulkMapping) -> str:
    """The second slash marks a pattern. Every id fits it, as a column's slashes are percent-encoded."""
    path = mapping.id.texts[0].removeprefix(HOST).replace(".", r"\.")
    text = io.StringIO()
    rows = [("id", "target"), (f"{HOST}/{path}([^/]+)$", "$1".join(mapping.landing_page.texts))]
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def _metadata(registry: Registry) -> str:
    metadata = {
        **({"contact_name": registry.contact_name} if registry.contact_name else {}),
        "contact_email": registry.contact_email,
        "dataset_description": registry.description,
        "dataset_documentation_link": registry.documentation,
        "source_code_link": registry.source_code,
        "dataset_has_html_landing_pages": registry.html_landing_pages,
        "add_associated_mainstems": registry.add_mainstems,
        "bulk_container_image": registry.image,
    }
    return msgspec.json.format(msgspec.json.encode(metadata)).decode() + "\n"
