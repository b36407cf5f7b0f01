"""What work that an analyst asks of the server may reach. Whoever has the command line may reach anything."""

from pathlib import Path

import msgspec

from headwater.model.settings import Settings

ASK_ADMIN = "Ask an admin to list it under Hosts and folders."


class Policy(Settings, frozen=True):
    restricted: bool = False
    # Each `host` or `host:port`, which may be private, and the variables whose secrets may be sent to it.
    hosts: dict[str, tuple[str, ...]] = msgspec.field(default_factory=dict)
    folders: tuple[str, ...] = ()

    def enforced(self) -> "Policy":
        return msgspec.structs.replace(self, restricted=True)

    def trusts(self, host: str, port: int) -> bool:
        """Whether it may be asked whatever its address."""
        return not self.restricted or not self.hosts.keys().isdisjoint(_spellings(host, port))

    def may_send(self, variable: str, host: str, port: int) -> bool:
        return not self.restricted or any(
            variable in self.hosts.get(own, ()) for own in _spellings(host, port)
        )

    def may_use(self, variable: str) -> bool:
        return not self.restricted or any(variable in secrets for secrets in self.hosts.values())

    def may_open(self, path: Path) -> bool:
        return not self.restricted or any(
            path.resolve().is_relative_to(Path(own).resolve()) for own in self.folders
        )


def _spellings(host: str, port: int) -> tuple[str, str]:
    host = f"[{host}]" if ":" in host else host.lower().rstrip(".")
    return host, f"{host}:{port}"
