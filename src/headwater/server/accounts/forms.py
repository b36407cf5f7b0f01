"""What the forms of these pages share."""

from typing import Annotated, Any

from fastapi import Form

from headwater.access.errors import FieldError

Text = Annotated[str, Form()]


def shown(error: Exception, **values: str) -> dict[str, Any]:
    """What a page needs to show its form again, with the mistake marked."""
    return {"values": values, "errors": {error.field if isinstance(error, FieldError) else "": str(error)}}


def confirmed(password: str, again: str) -> str:
    if password != again:
        raise FieldError("again", "Type the same password twice.")
    return password
