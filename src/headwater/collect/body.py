"""A reply's body, unpacked a bounded piece at a time."""

import zlib
from collections.abc import Iterator

import httpx

from headwater.collect.plugin import CollectError
from headwater.model.limits import MIB

CUT_OFF = "the reply was cut off"
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32


def pieces(response: httpx.Response) -> Iterator[bytes]:
    """httpx's own decoding has no bound, and takes half of a compressed stream for the whole."""
    chunks = response.iter_raw()
    codings = response.headers.get_list("content-encoding", split_commas=True)
    for coding in map(str.lower, reversed(codings)):
        if coding in ("gzip", "x-gzip", "deflate"):
            chunks = _inflated(chunks)
        elif coding in ("br", "zstd", "compress"):
            raise CollectError(f"the reply is compressed with {coding}, which was not asked for")
    return chunks


def _inflated(chunks: Iterator[bytes]) -> Iterator[bytes]:
    inflater = None
    for chunk in chunks:
        while chunk:
            if inflater and inflater.eof and chunk[0] != 0x1F:
                break  # Padding, and not another gzip member.
            if inflater is None or inflater.eof:
                wrapped = chunk[0] == 0x1F or chunk[0] & 0x0F == 8
                inflater = zlib.decompressobj(_GZIP_OR_ZLIB if wrapped else -zlib.MAX_WBITS)
            try:
                yield inflater.decompress(chunk, MIB)
            except zlib.error:
                raise CollectError("the reply's compression is damaged", transient=True) from None
            chunk = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
        # Lets the caller look at the time, however little has come out.
        yield b""
    if inflater:
        yield inflater.flush()
        if not inflater.eof:
            raise CollectError(CUT_OFF, transient=True)
