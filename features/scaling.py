"""The units in which imagery is stored."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Scaling:
    """The conversion of stored values to physical ones.

    Either float32(value + offset) / float32(divisor), or float32(float64(value) × gain + bias) when there is a
    `gain`. These are the two ways in which providers state it, and each is kept exact. `decibels` then multiplies
    the logarithm: 10 for power, 20 for amplitude.
    """

    offset: float = 0
    divisor: float = 1
    gain: float | None = None
    bias: float = 0
    decibels: int = 0
    squared: bool = False
    """Whether the result is then squared, keeping its sign."""

    @property
    def scale(self) -> float:
        """What one stored unit is worth."""
        return 1 / self.divisor if self.gain is None else self.gain

    @property
    def stored_offset(self) -> float:
        """The offset in stored units, so that a physical value is (value + this) × `scale`."""
        return self.offset if self.gain is None else self.bias / self.gain

    def apply(self, stored: Any) -> Any:
        """An array of stored values as a new float32 array."""
        import numpy as np  # the settings import this module, and must load quickly

        if self.gain is not None:
            values = (np.multiply(stored, self.gain, dtype=np.float64) + self.bias).astype(np.float32)
        else:
            with np.errstate(over="ignore"):  # float64 files mark no-data with -1.8e308
                values = stored.astype(np.float32)
            if self.offset:
                values += np.float32(self.offset)
            if self.divisor != 1:
                values /= np.float32(self.divisor)
        if self.squared:
            values *= np.abs(values)
        if self.decibels:
            values[values <= 0] = np.nan
            values = np.float32(self.decibels) * np.log10(values)
        return values


TEN_THOUSANDTHS = Scaling(divisor=10_000)
