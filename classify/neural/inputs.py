"""How a table is prepared for training: along which axes it is seen, and which rows a search scores."""

import numpy as np
from pydantic import Field

from classify.kernels.blocks import standardise
from features.settings import Settings

# Added to each component's variance, so that evening them out does not magnify those that hold only noise.
VARIANCE_FLOOR = 0.05
# What may be added to the variance within classes, as multiples of its mean, to steady the discriminants.
RIDGES = np.geomspace(0.1, 100, 13)


class AxesPlan(Settings):
    """The axes along which a model sees the scaled features. They are linear, so they fold into its weights."""

    whitening: float = Field(default=0, ge=0, le=1)
    """How far the variances of the principal components are evened out: 0 not at all, 1 wholly."""

    components: int | None = Field(default=None, ge=1)
    """The most principal components that are kept."""

    emphasis: float = Field(default=0, ge=0)
    """The weight of Fisher's discriminant axes, which are added to the components. At 1 they count as much."""


def scale_rows(X: np.ndarray, mean: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """The standard scores of `X` (rows, features), rounded as prediction will round them."""
    return standardise(np.array(X.T, dtype=np.float32, order="C"), mean, scale)[:, : len(X)].T


def choose_axes(scaled: np.ndarray, codes: np.ndarray, plan: AxesPlan) -> np.ndarray:
    """The axes along which a model sees `scaled` (rows, features), as a float32 (features, axes) matrix.

    Under a plan that changes nothing, the axes are the features.
    """
    if not (plan.whitening or plan.components or plan.emphasis) or not scaled.any():
        return np.eye(scaled.shape[1], dtype=np.float32)
    variances, axes = _principal_components(scaled)
    gains = (variances + VARIANCE_FLOOR) ** (-plan.whitening / 2)
    gains *= np.sqrt(variances.sum() / (variances @ gains**2))
    axes, variances = axes * gains, variances * gains**2
    chosen = [axes[:, : plan.components]]
    if plan.emphasis and codes.any():
        means = np.array([scaled[codes == code].mean(0, dtype=float) for code in range(codes.max() + 1)]) @ axes
        between = means * np.sqrt(np.bincount(codes) / len(codes))[:, None]
        chosen.append(axes @ _discriminants(between, variances, len(codes), plan.components) * np.sqrt(plan.emphasis))
    return np.hstack(chosen).astype(np.float32)


def _principal_components(scaled: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The variances and (features, components) directions along which the rows vary, largest first."""
    rows, features = scaled.shape
    if rows >= features:
        variances, axes = np.linalg.eigh((scaled.T @ scaled).astype(float) / rows)
        variances, axes = variances[::-1], axes[:, ::-1]
    else:
        axes, spreads, _ = np.linalg.svd(scaled.T.astype(float), full_matrices=False)
        variances = spreads**2 / rows
    varies = variances > 1e-6 * variances[0]
    return variances[varies], axes[:, varies]


def _discriminants(between: np.ndarray, variances: np.ndarray, rows: int, kept: int | None) -> np.ndarray:
    """Fisher's directions among uncorrelated components, given their class means weighted by √(class share).

    They are scaled to hold about as much variance within classes as the first `kept` components do.
    """
    within = np.diag(variances) - between.T @ between
    # Classes may have no spread at all, as when each has one sample.
    spread = np.maximum(within.diagonal(), 1e-3 * variances)
    np.fill_diagonal(within, spread + _best_ridge(RIDGES * spread.mean(), between, variances, rows))
    root = np.linalg.cholesky(within)
    separating = np.linalg.svd(np.linalg.solve(root, between.T), full_matrices=False)[0][:, : len(between) - 1]
    return np.linalg.solve(root.T, separating) * np.sqrt(spread[:kept].sum() / separating.shape[1])


def _best_ridge(ridges: np.ndarray, between: np.ndarray, variances: np.ndarray, rows: int) -> float:
    """The ridge that generalised cross-validation prefers for the regression on class indicators."""
    kept = variances / (variances + ridges[:, None])
    unexplained = len(between) - 1 - (kept * (2 - kept)) @ ((between**2).sum(0) / variances)
    return float(ridges[np.argmin(unexplained / (rows - kept.sum(1)) ** 2)])
