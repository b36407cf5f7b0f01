"""The words that the rest of Headwater speaks in. Nothing here does I/O."""
