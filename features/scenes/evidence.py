"""The one order of evidence for what a scene is, and the record of which evidence decided."""

from dataclasses import dataclass
from enum import StrEnum
from typing import TypeVar

Fact = TypeVar("Fact")


class Basis(StrEnum):
    """A kind of evidence, from the strongest down. The values are what users are shown."""

    SETTING = "setting"
    METADATA = "metadata"
    PRODUCT = "product name"
    NAME = "name"
    FOLDER = "folder"
    PIXELS = "pixels"
    ASSUMED = "assumed"


def strongest(*claims: tuple[Basis, Fact | None], otherwise: Fact) -> tuple[Basis, Fact]:
    """The claim with the strongest basis, and of equals the first. None claims nothing."""
    made = [(basis, fact) for basis, fact in claims if fact is not None]
    return min(made, key=lambda claim: list(Basis).index(claim[0]), default=(Basis.ASSUMED, otherwise))


@dataclass(frozen=True)
class Evidence:
    """What decided each fact about a scene."""

    sensor: Basis = Basis.METADATA
    date: Basis = Basis.METADATA
    scale: Basis = Basis.METADATA
    offset: Basis = Basis.METADATA
    mask: Basis = Basis.METADATA


@dataclass(frozen=True)
class Reading:
    """How a scene is read, as `check` lists it. A physical value is (stored value + `offset`) × `scale`."""

    scale: float
    offset: float
    evidence: Evidence
