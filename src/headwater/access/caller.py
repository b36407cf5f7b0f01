"""Who is asking."""

from typing import Literal, NamedTuple

# The roles that an account can have.
UserRole = Literal["admin", "analyst", "provider"]
Role = Literal[UserRole, "device", "public"]


class Caller(NamedTuple):
    role: Role
    # Of the account or the device.
    name: str = ""
    # A provider's own, as a CURIE.
    organisation: str | None = None

    @property
    def is_staff(self) -> bool:
        """Admins and analysts read everything."""
        return self.role in ("admin", "analyst")


PUBLIC = Caller("public")
