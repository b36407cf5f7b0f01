"""Bringing one source's part of the graph up to date, in a generation that nobody reads yet."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import polars as pl
import pyoxigraph
from pyoxigraph import RdfFormat

from headwater.harvest import parts
from headwater.harvest.parts import DIGEST, PART_BYTES, SUBJECT, among
from headwater.model.progress import Progress
from headwater.store.checksums import write_list
from headwater.store.graph import Generation, Graph, Part, State, link


class Change(NamedTuple):
    """What a source is to have."""

    name: str
    digests: pl.Series
    # With those of its documents that it does not hold yet, and where they are.
    new_parts: Sequence[Part] = ()
    folder: Path = Path()


class Updated(NamedTuple):
    generation: Generation
    # The source's own.
    parts: tuple[Part, ...]
    removed_size: int


class _Sifted(NamedTuple):
    kept: list[Part]
    # The digests of the documents that were left out, and the parts that held them.
    gone: pl.Series
    touched: list[Part]


def update(graph: Graph, state: State, change: Change, progress: Progress) -> Updated:
    old, draft = graph.generation(state), graph.draft()
    held = {name: holding.parts for name, holding in state.holdings.items()}
    before = held.pop(change.name, ())
    others = [part for own in held.values() for part in own]
    for part in others:
        link(old.parts / part.file, draft.parts / part.file)
    sifted = _sift(old.parts, before, change.digests, draft.parts)
    added = _sift(change.folder, change.new_parts, change.digests, draft.parts).kept
    staying = [*others, *sifted.kept]
    removed_size = state.removed_size + _size(before) - _size(sifted.kept)
    # Removing a triple costs about twice what loading does, and Oxigraph never frees its text.
    if not state.generation or 2 * removed_size > _size(staying):
        removed_size = 0
        _load(pyoxigraph.Store(draft.triples), draft.parts, [*staying, *added], progress)
    else:
        draft.take_triples_of(old)
        if sifted.touched:
            subjects = _remove(pyoxigraph.Store(draft.triples), old.parts, sifted, progress)
            _restore(pyoxigraph.Store(draft.triples), draft.parts, staying, subjects)
        _load(pyoxigraph.Store(draft.triples), draft.parts, added, progress)
    write_list(draft.path, old.path)
    draft.sync()
    return Updated(draft, (*sifted.kept, *added), removed_size)


def _size(of: Sequence[Part]) -> int:
    return sum(part.size for part in of)


def _sift(folder: Path, given: Sequence[Part], wanted: pl.Series, target: Path) -> _Sifted:
    """Puts the wanted documents in `target`. A part that loses none is shared, unless it is worth joining."""
    if not given:
        return _Sifted([], wanted.clear(), [])
    frames = parts.read(folder, given, DIGEST)
    listed = pl.concat(frame.with_columns(part=number) for number, frame in enumerate(frames))
    stays = listed.select(among(wanted)).to_series()
    gone = listed.filter(~stays)
    touched, needed = (
        [given[n] for n in some["part"].unique().sort()] for some in (gone, listed.filter(stays))
    )
    small = [part for part in needed if part.size < PART_BYTES / 4]
    altered = {*touched, *(small if len(small) > 1 else ())}
    kept = [part for part in needed if part not in altered]
    for part in kept:
        link(folder / part.file, target / part.file)
    rewritten = parts.read(folder, (part for part in needed if part in altered))
    kept += parts.write(target, (parts.only(frame, ~among(gone[DIGEST])) for frame in rewritten))
    return _Sifted(kept, gone[DIGEST], touched)


def _remove(store: pyoxigraph.Store, folder: Path, sifted: _Sifted, progress: Progress) -> pl.Series:
    """Takes out every triple of the documents that have gone, and returns their subjects' hashes."""
    subjects, done = [], 0
    frames = (
        parts.only(frame, among(sifted.gone))
        for frame in parts.read(folder, sifted.touched, DIGEST, "triples")
    )
    for gone in parts.gathered(frames, parts.SIZE):
        for quad in pyoxigraph.parse(parts.as_text(gone["triples"]), RdfFormat.N_TRIPLES, lenient=True):
            store.remove(quad)
        store.flush()
        subjects.append(parts.triples_of(gone).select(SUBJECT.hash().unique()).to_series())
        done += gone.height
        progress("Removing", done, len(sifted.gone))
    return pl.concat(subjects)


def _restore(store: pyoxigraph.Store, folder: Path, staying: Sequence[Part], subjects: pl.Series) -> None:
    """Puts back what other documents also say.

    It goes by subject, since Oxigraph holds `1.0` and `1.00` as one triple, which a match of text would miss.
    """
    affected = SUBJECT.hash().is_in(subjects.implode())
    frames = (parts.only(parts.triples_of(f), affected) for f in parts.read(folder, staying, "triples"))
    for frame in parts.gathered(frames, pl.col("triple").str.len_bytes().sum()):
        store.bulk_load(parts.as_text(frame["triple"].unique(), b"\n"), RdfFormat.N_TRIPLES, lenient=True)


def _load(store: pyoxigraph.Store, folder: Path, loaded: Sequence[Part], progress: Progress) -> None:
    for done, frame in enumerate(parts.read(folder, loaded, "triples")):
        progress("Loading", done, len(loaded))
        store.bulk_load(parts.as_text(frame["triples"]), RdfFormat.N_TRIPLES, lenient=True)
    store.flush()
