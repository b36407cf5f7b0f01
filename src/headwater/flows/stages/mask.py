"""`mask`: hides personal values."""

import hmac
import os
import re
from collections.abc import Iterable
from typing import Annotated, Literal

import polars as pl
from msgspec import Meta

from headwater.flows.rows import Rows, is_pattern
from headwater.flows.stage import SettingError, Stage, Surroundings
from headwater.flows.stages.fields import compiled
from headwater.flows.work import Work
from headwater.model.errors import suggest
from headwater.model.masking import MASK
from headwater.model.patterns import matcher
from headwater.model.policy import ASK_ADMIN
from headwater.read.lines import as_text
from headwater.values.column import each_distinct
from headwater.workspace.folder import WorkspaceFolder


class Mask(Stage, frozen=True):
    """Replaces values with ***, with an x for each character, or with a keyed hash that can be joined on."""

    # A `*` stands for any characters.
    fields: tuple[str, ...]
    # Fixed text, an x for each character, a keyed hash, a template, or all but a pattern's groups.
    method: Literal["fixed", "characters", "hash", "template", "pattern"] = "fixed"
    # What a fixed mask is; or a template, whose each # shows the character at that place.
    text: str = MASK
    # A regular expression for the whole value.
    pattern: str | None = None
    # The numbers of the pattern's groups that are left to be seen.
    show_groups: tuple[int, ...] = ()
    # For a value that the pattern does not fit.
    unmatched: Literal["mask", "keep"] = "mask"
    # How many of the last characters to show, of a value that has more.
    show_last: Annotated[int, Meta(ge=0)] = 0
    # The environment variable that holds the hash's secret.
    key_env: str | None = None

    def check(self) -> None:
        if (self.method == "pattern") != bool(self.pattern):
            raise SettingError("method", "a pattern goes with method: pattern", "Give both, or neither.")
        groups = range(1, compiled(self.pattern or "", "pattern").groups + 1)
        for group in (group for group in self.show_groups if group not in groups):
            raise SettingError("show-groups", f"the pattern has no group {group}", "They count from 1.")
        if (self.method == "hash") != bool(self.key_env):
            problem = "a hash needs key-env, and nothing else does"
            raise SettingError(
                "method", problem, "With no secret key, a hash is undone by trying each value."
            )

    def permit(self, folder: WorkspaceFolder) -> None:
        if self.key_env and not folder.policy.may_use(self.key_env):
            raise SettingError("key-env", "only an admin may use this secret", ASK_ADMIN)

    def prepare(self, surroundings: Surroundings) -> bytes:
        if self.key_env and not os.environ.get(self.key_env):
            raise SettingError("key-env", "the environment variable that this names is not set", "Set it.")
        return os.environ[self.key_env].encode() if self.key_env else b""

    def reads(self) -> Iterable[str]:
        return self.fields

    def apply(self, rows: Rows, work: Work) -> Rows:
        named = [name for name in self.fields if not is_pattern(name)]
        for name in (name for name in named if not rows.find(name)):
            # A slip of the pen must not let the real field through.
            if "." in name and (outer := rows.find(name.partition(".")[0])):
                raise SettingError("fields", f"'{name}' is inside the field {outer}", "Flatten that first.")
            others = [field for field in rows.fields if field not in named]
            if remedy := suggest(name, others, " ").strip():
                raise SettingError("fields", f"the rows have no field '{name}'", remedy)
        rows = work.need(rows, named)
        names = dict.fromkeys(found for name in self.fields for found in rows.matching(name))
        return rows.with_fields(self._masked(as_text(rows.frame[n]), work.prepared).alias(n) for n in names)

    def _masked(self, text: pl.Series, key: bytes) -> pl.Series:
        if self.method == "hash":
            return each_distinct(text, lambda cell: cell and hmac.digest(key, cell.encode(), "sha256").hex())
        if self.method in ("template", "pattern"):
            shown = self._by_pattern if self.pattern else self._by_template
            return each_distinct(text, lambda cell: cell and shown(cell))
        cell, length = pl.first(), pl.first().str.len_chars().cast(pl.Int64)
        hidden = pl.when(length > self.show_last).then(length - self.show_last).otherwise(length)
        cover = (
            cell.str.head(hidden).str.replace_all("(?s).", "x") if self.method == "characters" else self.text
        )
        return text.to_frame().select(cover + cell.str.slice(hidden)).to_series()

    def _by_template(self, cell: str) -> str:
        return "".join(own if mark == "#" else mark for own, mark in zip(cell, self.text, strict=False))

    def _by_pattern(self, cell: str) -> str:
        if not (match := matcher(self.pattern or "", re.ASCII, "fullmatch")(cell)):
            return cell if self.unmatched == "keep" else "x" * len(cell)
        shown = {at for group in self.show_groups for at in range(*match.span(group))}
        return "".join(own if at in shown else "x" for at, own in enumerate(cell))
