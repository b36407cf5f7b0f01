"""The part of `Workspace` for ontologies and devices."""

from collections.abc import Collection, Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any

from headwater.api.base import WorkspaceBase

if TYPE_CHECKING:
    from headwater.ontologies.devices import Device, Devices, NewToken
    from headwater.ontologies.registry import Ontologies, Ontology
    from headwater.ontologies.schemas import Field

# A JSON Schema as a mapping, as JSON text, or in the file at a `Path`.
SchemaSource = Mapping[str, Any] | str | PathLike[str]


class WithOntologies(WorkspaceBase):
    def add_ontology(
        self,
        name: str,
        fields: "Mapping[str, str] | Sequence[Field]" = (),
        *,
        required: Collection[str] = (),
        root_node: str | bool | None = None,
        schema: SchemaSource | None = None,
        description: str = "",
    ) -> "Ontology":
        """Makes an ontology from fields and their types, or a schema. A root node of True has its name."""
        from headwater.api.ontologies import schema_for

        text = schema_for(name, fields, required, root_node, schema)
        return self._ontologies().add(name, text, description)

    def ontologies(self) -> list["Ontology"]:
        """Each with its fields, its schema and the number of its documents."""
        return self._ontologies().all()

    def ontology(self, name: str) -> "Ontology":
        """One of `ontologies`."""
        return self._ontologies().get(name)

    def change_ontology(
        self, name: str, *, schema: SchemaSource | None = None, description: str | None = None
    ) -> "Ontology":
        """Every document so far must be valid under a new schema."""
        from headwater.api.ontologies import text_of

        ontologies = self._ontologies()
        if schema is not None:
            ontologies.change(name, text_of(schema))
        if description is not None:
            ontologies.describe(name, description)
        return ontologies.get(name)

    def remove_ontology(self, name: str) -> None:
        """Deletes it with all its documents."""
        self._ontologies().remove(name)

    def generate_instance(self, ontology: str) -> Any:
        """An example of a document that the ontology takes."""
        from headwater.ontologies.example import example_of

        return example_of(self._ontologies().checker(ontology)[0])

    def insert(self, ontology: str, documents: Mapping[str, Any] | Sequence[Any] | bytes) -> list[str]:
        """Adds one document or several, or none if any is invalid, and returns their ids. Bytes are JSON."""
        from headwater.api.ontologies import as_json
        from headwater.ontologies.inserts import insert_now

        return insert_now(self._open()[1], ontology, as_json(documents))

    def add_device(
        self, name: str, *, read: Collection[str] = (), write: Collection[str] = (), description: str = ""
    ) -> "NewToken":
        """Makes a device with rights on these ontologies, and returns its first token."""
        return self._devices().add(name, read, write, description)

    def devices(self) -> list["Device"]:
        """Each with its rights, and its tokens without their secrets."""
        return self._devices().all()

    def change_device(
        self,
        name: str,
        *,
        read: Collection[str] | None = None,
        write: Collection[str] | None = None,
        description: str | None = None,
    ) -> "Device":
        """Each list that is given takes the place of the one that it had."""
        return self._devices().change(name, read, write, description)

    def remove_device(self, name: str) -> None:
        """Deletes it with its tokens. Its documents stay."""
        self._devices().remove(name)

    def add_device_token(self, device: str, label: str = "") -> "NewToken":
        """Makes another token, which cannot be shown again."""
        return self._devices().add_token(device, label)

    def revoke_device_token(self, device: str, token_id: str) -> None:
        """Its sessions end at once."""
        self._devices().revoke(device, token_id)

    def _ontologies(self) -> "Ontologies":
        from headwater.ontologies.registry import Ontologies

        return Ontologies(self._open()[1])

    def _devices(self) -> "Devices":
        from headwater.ontologies.devices import Devices

        return Devices(self._open()[1])
