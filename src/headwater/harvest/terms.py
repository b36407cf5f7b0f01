"""RDF terms as N-Triples and SPARQL's TSV write them, a column at a time."""

import polars as pl

# JSON has the same escapes, but allows no bare control characters.
_CONTROLS = {chr(code): f"\\u{code:04x}" for code in range(32)}


def value_of(term: pl.Expr) -> pl.Expr:
    """An IRI with no brackets, or a literal with no quotes, language or datatype."""
    quoted = term.str.extract(r'(?s)^(".*")')
    escaped = pl.when(quoted.str.contains("\\", literal=True)).then(quoted)
    return pl.coalesce(
        escaped.str.replace_many(_CONTROLS).str.json_decode(pl.String),
        quoted.str.strip_prefix('"').str.strip_suffix('"'),
        term.str.extract(r"^<([^<>]*)>$"),
        term,
    )
