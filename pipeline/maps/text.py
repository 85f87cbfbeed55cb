"""Users' text on its way into XML or a table."""

import re
import unicodedata


def printable(text: str) -> str:
    """`text` with a space for each control character that XML, and so a workbook or a style, cannot hold."""
    return re.sub("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]", " ", text)


def display_width(text: str) -> int:
    """The columns that `text` takes in a terminal or a cell, where a Chinese character takes two."""
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)
