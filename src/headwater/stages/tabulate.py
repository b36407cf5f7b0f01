"""Turns the lines below each header into entries with a column for each field (concat.csv too)."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
import polars as pl

from headwater.model.columns import ENTRY, LINE, SCOPE, raw, unmapped
from headwater.model.rules import Concat, Rules
from headwater.stages.batch import ISSUES, Batch, distinct_settings
from headwater.stages.clean import Grid, Numbers
from headwater.stages.header import SEARCHED_LINES, Header, Mapped, Mapper, is_footer, winners

_ABSENT = -1


class Sheet(NamedTuple):
    """How to read one scope's lines."""

    rules: Rules
    mapper: Mapper
    # Whether the format names the columns.
    named: bool = False
    # Known beforehand for the parts of a file that was split.
    header: Header | None = None
    ends_file: bool = True


class Tabulated(NamedTuple):
    batch: Batch
    headers: list[Header | None]
    mappings: list[list[Mapped]]


def find_header(grid: Grid, rows: Numbers, sheet: Sheet) -> Header | None:
    """Among `rows`, the lines of one scope that are left after cleaning."""
    lines = (Header(int(grid.line[row]), grid.texts(row)) for row in rows)
    return sheet.header or sheet.mapper.choose(islice(lines, 1 if sheet.named else SEARCHED_LINES))


def tabulate(grid: Grid, sheets: Sequence[Sheet]) -> Tabulated:
    left = np.flatnonzero(~(grid.blank | grid.skipped))
    headers, bodies, footers = [], [], []
    for scope, (sheet, rows) in enumerate(
        zip(sheets, np.split(left, np.searchsorted(grid.scope[left], np.arange(1, len(sheets)))), strict=True)
    ):
        headers.append(header := find_header(grid, rows, sheet))
        body = rows[grid.line[rows] > header.line] if header else rows
        if len(body) and sheet.ends_file and not sheet.named and is_footer(cells := grid.texts(body[-1])):
            footers.append(
                (scope, grid.line[body[-1]], None, None, "footer line", ",".join(cells), None, None)
            )
            body = body[:-1]
        bodies.append(body)

    table = _Table(grid, np.concatenate(bodies), [header.names if header else [] for header in headers])
    numbers = np.concatenate([np.arange(1, len(body) + 1) for body in bodies])
    entries = pl.DataFrame(
        {SCOPE: table.scope.astype(np.uint32), LINE: grid.line[table.rows], ENTRY: numbers}
    )
    batch = Batch(entries, (pl.DataFrame(footers, ISSUES, orient="row"),))
    batch = batch.log(pl.Series(table.overflows()), None, "unexpected cells")

    table.concatenate(sheets)
    mappings = [sheet.mapper.map(names) for sheet, names in zip(sheets, table.names, strict=True)]
    return Tabulated(table.fill(batch, sheets, mappings), headers, mappings)


class _Table:
    """Picks columns out of the grid, where a column may be at another position in each scope."""

    def __init__(self, grid: Grid, rows: Numbers, names: list[list[str]]) -> None:
        self.rows, self.names = rows, [list(own) for own in names]
        self.scope, self._start, self._width = grid.scope[rows], grid.start[rows], grid.width[rows]
        self._filled = grid.filled
        self._header_width = np.array([len(own) for own in names])
        # A short line reads the blank, and a file without the column reads the null.
        self._blank, self._null = len(grid.cells), len(grid.cells) + 1
        extras = pl.Series(["", None], dtype=pl.String)
        self._cells, self._raw = pl.concat([grid.cells, extras]), pl.concat([grid.raw, extras])
        # Where the cells of each column that concat.csv made begin, by scope and position.
        self._made: dict[tuple[int, int], int] = {}

    def overflows(self) -> Numbers:
        ends = self._start + self._width
        return np.flatnonzero(
            self._filled[ends] > self._filled[np.minimum(ends, self._start + self._header_width[self.scope])]
        )

    def _addresses(self, positions: Sequence[int | None]) -> pl.Series:
        position = np.array([_ABSENT if p is None else p for p in positions])[self.scope]
        address = np.where(position < self._width, self._start + position, self._blank)
        address[position == _ABSENT] = self._null
        if self._made:
            made = np.array(
                [
                    self._made.get((scope, p or 0), 0) if p is not None else 0
                    for scope, p in enumerate(positions)
                ]
            )
            address = np.where(made[self.scope] > 0, made[self.scope] + np.arange(len(address)), address)
        return pl.Series(address.astype(np.uint32))

    def concatenate(self, sheets: Sequence[Sheet]) -> None:
        different, positions = distinct_settings([sheet.rules.concat for sheet in sheets])
        for position, rules in enumerate(different):
            for rule in rules:
                self._add(
                    rule, {scope: sheets[scope].mapper for scope, p in enumerate(positions) if p == position}
                )

    def _add(self, rule: Concat, mappers: dict[int, Mapper]) -> None:
        parts: list[pl.Series] = []
        for name in (rule.field, *rule.fields):
            found = [
                mappers[s].position(name, names) if s in mappers else None
                for s, names in enumerate(self.names)
            ]
            parts.append(self._cells.gather(self._addresses(found)).alias(str(len(parts))))
        joined = pl.concat_str(pl.all().replace("", None), separator=rule.separator, ignore_nulls=True)
        made = pl.DataFrame(parts).select(
            value=rule.prepend + joined + rule.append,
            raw=pl.when(pl.any_horizontal(pl.all().is_not_null())).then(joined),
        )
        for scope, mapper in mappers.items():
            names = self.names[scope]
            # The made column takes the place of the one that it began with, however that was spelt.
            if (own := mapper.position(rule.field, names)) is not None:
                names[own] = ""
            self._made[scope, len(names)] = len(self._cells)
            names.append(rule.field)
        self._cells, self._raw = pl.concat([self._cells, made["value"]]), pl.concat([self._raw, made["raw"]])

    def fill(self, batch: Batch, sheets: Sequence[Sheet], mappings: list[list[Mapped]]) -> Batch:
        positions: dict[str, list[int | None]] = {}
        for scope, (sheet, names, mapping) in enumerate(zip(sheets, self.names, mappings, strict=True)):
            index = {name: position for position, name in enumerate(names)}
            wanted: dict[str, int | None] = {field: index[m.column] for field, m in winners(mapping).items()}
            for rule in sheet.rules.filter:
                if rule.field not in wanted:
                    wanted[unmapped(rule.field)] = sheet.mapper.position(rule.field, names)
            for column, position in wanted.items():
                positions.setdefault(column, [None] * len(sheets))[scope] = position

        cells, raws = self._cells.rechunk(), self._raw.rechunk()
        columns: dict[str, pl.Expr | pl.Series] = {}
        for column in sorted(positions):
            addresses = self._addresses(positions[column])
            columns[column] = cells.gather(addresses)
            if not column.startswith("@"):
                columns[raw(column)] = raws.gather(addresses)
        return batch.with_columns(columns)
