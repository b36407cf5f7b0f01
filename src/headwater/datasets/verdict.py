"""What came of a check of expect.csv. Loads no column library, so that it is quick."""

from collections.abc import Sequence
from typing import Literal

import msgspec

from headwater.model.errors import HeadwaterError
from headwater.workspace.expectations import BLOCKING

_QUOTED = 10


class Verdict(msgspec.Struct, frozen=True):
    dataset: str
    organisation: str
    name: str
    operation: str
    severity: str
    result: Literal["passed", "failed", "not run"]
    message: str
    # Those that were counted, or are at fault.
    entities: tuple[int, ...]
    file: str
    line: int

    @property
    def blocks(self) -> bool:
        return self.result == "failed" and self.severity in BLOCKING

    @property
    def reason(self) -> str:
        """The message, with the first few entities."""
        some = ", ".join(map(str, self.entities[:5])) + ", …" * (len(self.entities) > 5)
        return f"{self.message} ({some})" if some else self.message


class HeldBackError(HeadwaterError):
    """Checks of severity error failed, so their datasets were not published. `built` are the rest."""

    def __init__(self, verdicts: Sequence[Verdict], built: Sequence[str] = ()) -> None:
        super().__init__(verdicts, built)
        self.verdicts, self.built = verdicts, built

    def __str__(self) -> str:
        lines = []
        for dataset in dict.fromkeys(verdict.dataset for verdict in self.verdicts):
            failed = [verdict for verdict in self.verdicts if verdict.dataset == dataset]
            lines.append(f"{dataset} was not published, since a check failed. Any earlier result stays.")
            for v in failed[:_QUOTED]:
                whose = f" for {v.organisation}" if v.organisation else ""
                lines.append(f"  {v.file}:{v.line}: {v.name}{whose}: {v.reason}")
            if len(failed) > _QUOTED:
                lines.append(f"  … and {len(failed) - _QUOTED:,} more")
        lines.append("Mend the data or the rules, or lower the check's severity.")
        if self.built:
            lines.append(f"Built as usual: {', '.join(self.built)}.")
        return "\n".join(lines)
