"""Windows, buffers and shifts on an image. No-data pixels, and whatever lies beyond the edge, take no part.

Windows are built by doubling. Each pixel's sum is then added up in the same order wherever the image starts, which
is not so with the running sums of `scipy.ndimage.uniform_filter`.
"""

from collections.abc import Callable

import numpy as np

Combine = Callable[[np.ndarray, np.ndarray], np.ndarray]


class Frame:
    """Which pixels of an image hold data."""

    def __init__(self, valid: np.ndarray) -> None:
        self.valid = valid
        self.is_full = bool(valid.all())
        self._counts: dict[tuple[int, int], np.ndarray] = {}

    def filled(self, image: np.ndarray, fill: float) -> np.ndarray:
        """`image` with `fill` at the pixels that hold no data."""
        if self.is_full:
            return image
        if image.dtype == bool:
            return image | ~self.valid if fill else image & self.valid
        return np.where(self.valid, image, image.dtype.type(fill))

    def counts(self, down: int, across: int) -> np.ndarray:
        """How many pixels of each window hold data, and 1 where none does."""
        if (down, across) not in self._counts:
            if len(self._counts) > 8:
                self._counts.clear()
            self._counts[down, across] = np.maximum(_count(self.valid, down, across), 1)
        return self._counts[down, across]


def truth(image: np.ndarray) -> np.ndarray:
    """Where an image is not 0."""
    return image if image.dtype == bool else image != 0


def _slide(line: np.ndarray, length: int, stride: int, combine: Combine) -> np.ndarray:
    """Combine `length` values that lie `stride` apart, starting from every position that has room for them."""
    size, total, covered, span = len(line) - (length - 1) * stride, None, 0, 1
    while span <= length:
        if length & span:
            part = line[covered * stride : covered * stride + size]
            total, covered = part if total is None else combine(total, part), covered + span
        if 2 * span <= length:
            line = combine(line[: -span * stride], line[span * stride :])
        span *= 2
    assert total is not None
    return total


def _window(image: np.ndarray, down: int, across: int, combine: Combine, fill: float, dtype: type) -> np.ndarray:
    height, width = image.shape
    wide = width + 2 * across
    result: np.ndarray = np.empty(image.shape, dtype)
    # Strips that fit the processor's cache, each as one flat line, so that every pass is one contiguous loop.
    rows = max(8 * down, 16, 2**18 // (wide * result.itemsize))
    for top in range(0, height, rows):
        count = min(rows, height - top)
        first, last = max(top - down, 0), min(top + count + down, height)
        padded: np.ndarray = np.full((count + 2 * down + 1, wide), fill, dtype)
        padded[first - top + down : last - top + down, across : across + width] = image[first:last]
        line = _slide(_slide(padded.ravel(), 2 * down + 1, wide, combine), 2 * across + 1, 1, combine)
        result[top : top + count] = line[: count * wide].reshape(count, wide)[:, :width]
    return result


def _count(image: np.ndarray, down: int, across: int) -> np.ndarray:
    return _window(image, down, across, np.add, 0, np.min_scalar_type((2 * down + 1) * (2 * across + 1)).type)


def focal_min(image: np.ndarray, frame: Frame, down: int, across: int) -> np.ndarray:
    """The least value within `down` rows and `across` columns."""
    return frame.filled(_window(frame.filled(image, np.inf), down, across, np.minimum, np.inf, image.dtype.type), 0)


def focal_max(image: np.ndarray, frame: Frame, down: int, across: int) -> np.ndarray:
    """The greatest value within `down` rows and `across` columns."""
    least = 0 if image.dtype == bool else -np.inf
    return frame.filled(_window(frame.filled(image, least), down, across, np.maximum, least, image.dtype.type), 0)


def focal_mean(image: np.ndarray, frame: Frame, down: int, across: int) -> np.ndarray:
    """The mean within `down` rows and `across` columns. Of a condition, that is the share where it holds."""
    if down == across == 0:
        return image
    image = frame.filled(image, 0)
    if image.dtype == bool:
        return np.divide(_count(image, down, across), frame.counts(down, across), dtype=np.float32)
    sums = _window(image, down, across, np.add, 0, np.float64)
    return np.divide(sums, frame.counts(down, across), out=np.empty(image.shape, np.float32))


def disc(down: float, across: float) -> np.ndarray:
    """The pixels whose centres lie in an ellipse with these radii, as truths with odd sides."""
    y, x = np.ogrid[-int(down) : int(down) + 1, -int(across) : int(across) + 1]
    return (y / (down or 1)) ** 2 + (x / (across or 1)) ** 2 <= 1 + 1e-9


def buffer(image: np.ndarray, frame: Frame, down: float, across: float) -> np.ndarray:
    """True within the `disc` around every true pixel."""
    widened = frame.filled(truth(image), 0)
    half_widths = disc(down, across)[int(down) :].sum(axis=1) // 2
    result, reached = np.zeros_like(widened), 0
    for row in reversed(range(min(len(half_widths), len(result)))):
        for _ in range(half_widths[row] - reached):
            before, widened = widened, widened.copy()
            widened[:, 1:] |= before[:, :-1]
            widened[:, :-1] |= before[:, 1:]
        reached = half_widths[row]
        result[row:] |= widened[: len(result) - row]
        result[: len(result) - row] |= widened[row:]
    return result


def shift(image: np.ndarray, frame: Frame, down: int, right: int) -> np.ndarray:
    """The image moved down and to the right. What moves in from no-data is 0."""

    def span(by: int, size: int) -> slice:
        return slice(max(by, 0), max(size + min(by, 0), 0))

    height, width = image.shape
    moved = np.zeros_like(image)
    moved[span(down, height), span(right, width)] = frame.filled(image, 0)[span(-down, height), span(-right, width)]
    return moved
