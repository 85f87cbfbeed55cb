"""Statements for users, in English and in Chinese."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

Language = Literal["en", "zh"]


@dataclass(frozen=True)
class Note:
    """One statement in English and in Chinese. It is plain text, and may quote users' names for things."""

    en: str
    zh: str

    def __str__(self) -> str:
        return self.en

    def text(self, language: Language) -> str:
        """The statement in one language."""
        return self.zh if language == "zh" else self.en


def in_language(words: object, language: Language) -> str:
    """A note in one language, or anything else as text."""
    return words.text(language) if isinstance(words, Note) else str(words)


def joined(parts: Iterable[object], en: str = ", ", zh: str = "、") -> Note:
    """A list, with each language's own separator."""
    parts = list(parts)
    return Note(en.join(in_language(p, "en") for p in parts), zh.join(in_language(p, "zh") for p in parts))
