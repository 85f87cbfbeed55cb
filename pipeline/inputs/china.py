"""Undo the deliberate offsets of Chinese web maps: GCJ-02 (Amap, Tencent) and BD-09 (Baidu).

Only the forward formulas are public. Each is inverted by iteration, to well under a millimetre.
All arrays have the shape (n, 2) and hold longitude and latitude in degrees.
"""

from collections.abc import Callable

import numpy as np

GCJ02, BD09, UNSHIFTED = "GCJ-02", "BD-09", "WGS 84"
KRASOVSKY_AXIS = 6378245.0
KRASOVSKY_ECCENTRICITY_SQUARED = 0.00669342162296594323
CHINA_SOUTH_WEST, CHINA_NORTH_EAST = (72.004, 0.8293), (137.8347, 55.8271)
BAIDU_FREQUENCY = np.pi * 3000 / 180


def wgs84_to_gcj02(points: np.ndarray) -> np.ndarray:
    """Apply the GCJ-02 offset, wherever the points are."""
    x, y = (points - (105, 35)).T

    def waves(angle: np.ndarray, *terms: tuple[float, float]) -> np.ndarray:
        return 2 / 3 * np.sum([metres * np.sin(np.pi * angle * frequency) for metres, frequency in terms], axis=0)

    ripple = waves(x, (20, 6), (20, 2))
    east = 300 + x + 2 * y + 0.1 * x * x + 0.1 * x * y + 0.1 * np.sqrt(np.abs(x)) + ripple
    east += waves(x, (20, 1), (40, 1 / 3), (150, 1 / 12), (300, 1 / 30))
    north = -100 + 2 * x + 3 * y + 0.2 * y * y + 0.1 * x * y + 0.2 * np.sqrt(np.abs(x)) + ripple
    north += waves(y, (20, 1), (40, 1 / 3), (160, 1 / 12), (320, 1 / 30))
    latitude = np.radians(points[:, 1])
    flattened = 1 - KRASOVSKY_ECCENTRICITY_SQUARED * np.sin(latitude) ** 2
    parallel_radius = KRASOVSKY_AXIS / np.sqrt(flattened) * np.cos(latitude)
    meridian_radius = KRASOVSKY_AXIS * (1 - KRASOVSKY_ECCENTRICITY_SQUARED) / flattened**1.5
    return points + np.degrees(np.column_stack([east / parallel_radius, north / meridian_radius]))


def gcj02_to_bd09(points: np.ndarray) -> np.ndarray:
    """Apply Baidu's further offset."""
    x, y = points.T
    radius = np.hypot(x, y) + 0.00002 * np.sin(y * BAIDU_FREQUENCY)
    angle = np.arctan2(y, x) + 0.000003 * np.cos(x * BAIDU_FREQUENCY)
    return np.column_stack([radius * np.cos(angle) + 0.0065, radius * np.sin(angle) + 0.006])


def _invert(forward: Callable[[np.ndarray], np.ndarray], shifted: np.ndarray) -> np.ndarray:
    points = shifted.copy()
    for _ in range(7):
        points -= forward(points) - shifted
    return points


def in_china(points: np.ndarray) -> np.ndarray:
    """Which points lie in China's bounding box, outside which there is no offset."""
    return np.logical_and.reduce((points >= CHINA_SOUTH_WEST) & (points <= CHINA_NORTH_EAST), axis=1)


def gcj02_to_wgs84(points: np.ndarray) -> np.ndarray:
    """Remove the GCJ-02 offset."""
    true, shifted = points.copy(), in_china(points)
    true[shifted] = _invert(wgs84_to_gcj02, points[shifted])
    return true


def bd09_to_wgs84(points: np.ndarray) -> np.ndarray:
    """Remove both offsets."""
    return gcj02_to_wgs84(_invert(gcj02_to_bd09, points))


TO_WGS84: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    UNSHIFTED: np.copy,
    GCJ02: gcj02_to_wgs84,
    BD09: bd09_to_wgs84,
}


def other_readings(points: np.ndarray, datum: str) -> dict[str, np.ndarray]:
    """Where points in China, which were read as `datum`, would lie if their numbers were in each other datum."""
    written = points if datum == UNSHIFTED else wgs84_to_gcj02(points)
    written = gcj02_to_bd09(written) if datum == BD09 else written
    return {other: convert(written) for other, convert in TO_WGS84.items() if other != datum}
