"""A small network after AlexNet, which classifies a pixel by the patch around it."""

from dataclasses import KW_ONLY, dataclass
from importlib.util import find_spec
from itertools import product

import numpy as np

from classify.base import ScaledClassifier, check_shapes, fit_scaling
from classify.kernels.blocks import best_rows
from classify.kernels.linear import weighted_sums
from classify.neural.alexnet_plan import CONVOLUTIONS, DENSE_UNITS, AlexNetPlan
from classify.neural.inputs import scale_rows
from classify.neural.plan import make_plan
from features.errors import InputError


@dataclass(eq=False, repr=False)
class AlexNetClassifier(ScaledClassifier):
    """Five convolutions and three dense layers, with ReLU, overlapping pooling and dropout.

    Each row of X is a square patch of `patch_size` pixels a side, flattened in (channel, row, column) order. Training
    takes `steps` batches of patches, turned and mirrored at random, and needs PyTorch. Predicting does not.

    Fitted: `mean_` and `scale_` (features,), which are constant within a channel, and the lists `weights_` and
    `biases_`, with one array for each layer. `history_["adam"]` is the training loss.
    """

    patch_size: int = 9
    _: KW_ONLY
    steps: int = 800
    batch_size: int = 64
    rate: float = 0.003
    dropout: float = 0.2

    def check_state(self) -> None:
        super().check_state()
        shapes = self._weight_shapes()
        check_shapes(*zip(self.weights_, shapes, strict=True))
        check_shapes(*zip(self.biases_, (shape[:1] for shape in shapes), strict=True))

    def _weight_shapes(self) -> list[tuple[int, ...]]:
        side = int(self.patch_size)
        shapes: list[tuple[int, ...]] = []
        if side < 1 or side % 2 == 0:
            raise InputError(f"The patch_size of alexnet is {side}. Give an odd number, so that a patch has a centre.")
        inputs, spare = divmod(self.n_features_in_, side**2)
        if spare:
            raise InputError(
                f"The classifier alexnet reads patches of {side}×{side} pixels, so a row needs {side**2} values for "
                f"each band, but these rows have {self.n_features_in_}. Run it on imagery, or set its patch_size to 1 "
                "for a table of single pixels."
            )
        for filters, pools in CONVOLUTIONS:
            shapes.append((filters, inputs, 3, 3))
            inputs, side = filters, (side + 1) // 2 if pools else side
        inputs *= side**2
        for units in (*DENSE_UNITS, len(self.classes_)):
            shapes.append((units, inputs))
            inputs = units
        return shapes

    def _fit(self, X: np.ndarray, codes: np.ndarray, groups: np.ndarray | None) -> None:
        plan = make_plan(AlexNetPlan, self.get_params())
        shapes = self._weight_shapes()
        if find_spec("torch") is None:
            raise InputError("The classifier alexnet needs PyTorch. Install it with: pip install 'cropmap[torch]'")
        from classify.neural.alexnet_training import train

        side = plan.patch_size
        pixels = X.reshape(len(X), -1, side**2).transpose(0, 2, 1).reshape(len(X) * side**2, -1)
        self.mean_, self.scale_ = (np.repeat(values, side**2) for values in fit_scaling(pixels))
        patches = np.ascontiguousarray(scale_rows(X, self.mean_, self.scale_)).reshape(len(X), -1, side, side)
        self.weights_, self.biases_, losses = train(patches, codes, shapes, plan, np.random.default_rng(self._seed()))
        self.history_ = {"adam": losses}

    def _classify_scaled(self, scaled: np.ndarray) -> np.ndarray:
        side, width = int(self.patch_size), scaled.shape[1]
        maps = scaled.reshape(-1, side, side, width)
        layers = list(zip(self.weights_, self.biases_, strict=True))
        for (weights, biases), (_, pools) in zip(layers, CONVOLUTIONS, strict=False):
            maps = _convolve(maps, weights, biases)
            maps = np.maximum(_pool(maps) if pools else maps, 0)
        values = maps.reshape(-1, width)
        for weights, biases in layers[len(CONVOLUTIONS) : -1]:
            values = np.maximum(weighted_sums(weights, biases, values), 0)
        return best_rows(weighted_sums(*layers[-1], values))


def _around(centre: int, side: int) -> slice:
    return slice(max(centre - 1, 0), min(centre + 2, side))


def _convolve(maps: np.ndarray, weights: np.ndarray, biases: np.ndarray) -> np.ndarray:
    """A 3×3 convolution of (channels, side, side, pixels). Taps beyond the edge would meet zeros, and are skipped."""
    _, side, _, width = maps.shape
    result = np.empty((len(weights), side, side, width), np.float32)
    taps = [slice(int(centre == 0), 2 if centre == side - 1 else 3) for centre in range(side)]
    for row, column in product(range(side), repeat=2):
        window = np.ascontiguousarray(maps[:, _around(row, side), _around(column, side)]).reshape(-1, width)
        used = weights[:, :, taps[row], taps[column]].reshape(len(weights), -1)
        result[:, row, column] = weighted_sums(used, biases, window)
    return result


def _pool(maps: np.ndarray) -> np.ndarray:
    """The maximum of the 3×3 window around every second place of (channels, side, side, pixels)."""
    windows = [_around(centre, maps.shape[1]) for centre in range(0, maps.shape[1], 2)]
    maps = np.stack([maps[:, rows].max(1) for rows in windows], 1)
    return np.stack([maps[:, :, columns].max(2) for columns in windows], 2)
