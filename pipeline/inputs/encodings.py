"""Turn a user's file into text. chardet tells the encoding, unless the user states it."""

import io
import re
from itertools import filterfalse, islice
from pathlib import Path

import chardet

from features.errors import InputError

# The encodings that are considered, weighted by how usual each is. A word or two can fit several about equally.
ENCODINGS = {
    **dict.fromkeys(("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "gb18030", "cp1252"), 2.5),
    **dict.fromkeys(("big5hkscs", "cp932", "shift_jis_2004", "cp949", "cp1250"), 1.0),
    # Nearly any two bytes are a pair of letters in Cyrillic, Greek, Arabic or Thai.
    **dict.fromkeys(("cp1251", "cp1253", "cp1256", "cp874"), 0.15),
}
# The forms that Windows writes, which are also the ones that GDAL knows there.
ON_WINDOWS = {"big5hkscs": "cp950", "shift_jis_2004": "cp932"}
# Bytes past ASCII, with a few letters around them. A Chinese, Japanese or Korean character may end in one, or a digit.
WORD = re.compile(rb"[@-~]{0,3}(?:[\x80-\xff]\d?[@-~]{0,3})+")
ASCII = bytes(range(128))
LINES_EXAMINED = 10_000


def _distinct_words(raw: bytes) -> bytes:
    """Each word that is not plain ASCII, once. A table's digits and repeats would drown what they say of a language."""
    lines = islice(filterfalse(bytes.isascii, io.BytesIO(raw)), LINES_EXAMINED)
    words = {word.translate(None, ASCII): word for line in lines for word in WORD.findall(line)}
    return b"".join(word + b" " for word in words.values())


def encoding_of(raw: bytes, source: str) -> str:
    """Which of `ENCODINGS` the text `raw` is in."""
    # UTF-16, which has zero bytes, cannot be cut into words byte by byte.
    sample = raw if b"\0" in raw.rstrip(b"\0") else _distinct_words(raw)
    readings = chardet.detect_all(
        sample, ignore_threshold=True, include_encodings=ENCODINGS, no_match_encoding=None, compat_names=False
    )
    best = max(readings, key=lambda one: one["confidence"] * ENCODINGS.get(one["encoding"] or "", 0))["encoding"]
    if best is None:
        raise InputError(f"{source} is not text in a usual encoding. Save it as UTF-8, or set sample_file.encoding.")
    return ON_WINDOWS.get(best, best)


def read_text(path: Path, encoding: str | None) -> str:
    """The text of a file, in the stated encoding or the detected one."""
    raw = path.read_bytes()
    used = encoding or encoding_of(raw, path.name)
    try:
        return raw.decode(used).lstrip("\ufeff")
    except UnicodeError:
        remedy = "Correct or remove sample_file.encoding" if encoding else "Save it as UTF-8"
        raise InputError(f"{path.name} is not {used} text throughout. {remedy}.") from None
