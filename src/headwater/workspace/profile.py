"""Profiles: the built-in ones, and a workspace's own in `profiles/<name>.toml`."""

import re
from pathlib import Path

from headwater.model.errors import ConfigError, Place, suggest
from headwater.model.profile import Profile
from headwater.workspace.checks import checked_bounds, checked_crs, checked_encoding, checked_pattern
from headwater.workspace.habits import Habits
from headwater.workspace.toml import TomlFile

BASE = "base"
ENGLAND = "england"
_TEMPLATE = re.compile(r"POINT ?\(\{\} \{\}\)")
_BUILT_IN = Path(__file__).with_name("profiles")


def load_profile(root: Path, name: str, named_at: Place) -> Profile:
    paths = {path.stem: path for folder in (_BUILT_IN, root / "profiles") for path in folder.glob("*.toml")}
    if path := paths.get(name.lower()):
        file = TomlFile(path, f"profiles/{path.name}")
        return _checked(file.load(Profile), file) if path.parent != _BUILT_IN else file.load(Profile)
    if name.lower() == BASE:
        return Profile()
    raise ConfigError(named_at, f"there is no profile '{name}'", suggest(name, [BASE, *paths]))


def _checked(profile: Profile, file: TomlFile) -> Profile:
    import polars as pl

    for section, key, value, most in (
        ("numbers", "places", profile.numbers.places, 18),
        ("geometry", "places", profile.geometry.places, 18),
        ("geometry", "simplify", profile.geometry.simplify, 1),
        ("dates", "years-ahead", profile.dates.years_ahead, 1000),
        ("dates", "earliest-year", profile.dates.earliest_year, 9999),
    ):
        if not 0 <= (value or 0) <= most:
            raise ConfigError(file.place(section, key), f"{key} is {value}", f"Give from 0 to {most}.")
    for _ in (pair for pair in profile.pairs if not _TEMPLATE.fullmatch(pair.template)):
        raise ConfigError(file.place("template"), "this is not a point", 'Write it as "POINT ({} {})".')
    if not profile.encodings:
        raise ConfigError(file.place("encodings"), "there are no encodings", "List some, or delete the line.")
    for encoding in profile.encodings:
        checked_encoding(encoding, file.place("encodings"))
    for pattern, replacement in profile.organisations.rewrites:
        checked_pattern(pattern, file.place("rewrites"), replacement)
    for crs in filter(None, [profile.geometry.crs, *(grid.crs for grid in profile.geometry.guesses)]):
        checked_crs(crs, file.place("geometry"))
    for setting, problem, remedy in Habits(
        time_zone=profile.dates.zone, months=profile.dates.months
    ).mistakes():
        raise ConfigError(file.place(setting.removeprefix("time-")), problem, remedy)
    if profile.geometry.bounds:
        checked_bounds(profile.geometry.bounds, file.place("bounds"))
    try:
        pl.Series([""]).str.contains(profile.null_pattern or "")
    except pl.exceptions.ComputeError:
        remedy = "Write a regular expression without look-around."
        raise ConfigError(file.place("null-pattern"), "null-pattern is not valid", remedy) from None
    return profile
