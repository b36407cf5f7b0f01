"""One file as a flow's target."""

from pathlib import Path

from headwater.publish.target import Target


def open_file_target(path: Path, format: str | None = None) -> Target:
    """`format` is parquet, csv, geojson or jsonl; by default, as `path` ends."""
    raise NotImplementedError
