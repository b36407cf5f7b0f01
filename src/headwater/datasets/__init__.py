"""Rule tables to stages, and entries to facts and entities.

A build has three steps, each a set of picklable tasks whose results are cached by what went into
them: `harmonise` (by resource), `number` (by piece of entries) and `resolve` (by range of entities).
"""
