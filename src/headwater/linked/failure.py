"""Why a document is invalid."""

import msgspec


class Failure(msgspec.Struct, frozen=True):
    # A SHACL constraint (minCount, datatype, ...), or one of those that docs/validating.md adds.
    constraint: str
    # The innermost cause, in plain words.
    message: str
    # The way from the top of the document to the value, such as schema:provider/schema:name.
    path: str = ""
    value: str | None = None
    # The full IRI of the path's last property.
    property: str | None = None
    # The @id of the node at fault, if it has one.
    node: str | None = None
    # The shape's own sh:message.
    note: str | None = None
    severity: str = "Violation"

    def __str__(self) -> str:
        return f"{self.path}: {self.message}" if self.path else self.message


class RefusedError(Exception):
    """A document cannot be made into a graph that is fit to check."""

    def __init__(self, constraint: str, message: str, path: str = "", value: str | None = None) -> None:
        super().__init__(message)
        self.failure = Failure(constraint, message, path, value and value[:200])
