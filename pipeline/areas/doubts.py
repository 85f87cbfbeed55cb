"""How far a run's hectares may be off, and why, in the words that the report, console, workbook and Jupyter share."""

import math

from features.notes import Note, joined
from pipeline.results import AccuracyFigures, AreaTable, LikelyArea, RunSummary

TOO_WEAK = Note("too weak to quote", "不宜引用")
REASONS = {
    "confusion": Note("confusion with other classes", "与其余类别混淆"),
    "unsampled land": Note("land that nobody sampled", "存在未采样的地类"),
    "few fields": Note("few sampled fields", "样本地块少"),
    "gaps": Note("gaps in the imagery", "影像有缺失"),
}
ONE_CLASS = Note(
    "With one sampled class, accuracy tells how much of it was found, and not how much else was taken for it.",
    "只有一类样本时，精度只反映该类被识别出多少，不反映有多少其他地物被误分为该类。",
)
# Other land below this share of the classified land is next to none.
NOTICEABLE_SHARE = 0.02


def shown_ranges(areas: AreaTable) -> dict[str, LikelyArea]:
    """The likely ranges, or none where an estimate stands in their place."""
    return {} if areas.estimate else areas.likely


def rounded(mapped_ha: float, likely: LikelyArea, unit: float = 1) -> tuple[float, float, float]:
    """The area and its range's ends, in `unit`s to the hectare, with only the digits that the range leaves meaning.

    >>> rounded(548.3, LikelyArea(low_ha=487, high_ha=631, reason="gaps", confused_with=None, weak=False))
    (550.0, 480.0, 640.0)
    """
    area, low, high = mapped_ha * unit, likely.low_ha * unit, likely.high_ha * unit
    digits = -math.floor(math.log10(max((high - low) / 5, area / 1000, unit / 100)))
    # A little is never rounded to nothing.
    own = max(digits, -math.floor(math.log10(area))) if area else 0
    ends = math.floor(round(low * 10**digits, 6)), math.ceil(round(high * 10**digits, 6))
    return float(round(area, own)), round(ends[0] / 10**digits, 6), round(ends[1] / 10**digits, 6)


def in_figures(mapped_ha: float, likely: LikelyArea, unit: float = 1) -> tuple[str, Note]:
    """The `rounded` area and its range as text."""
    area, low, high = (f"{value:,f}".rstrip("0").rstrip(".") for value in rounded(mapped_ha, likely, unit))
    return area, Note(f"{low} to {high}", f"{low} 至 {high}")


def reason(likely: LikelyArea) -> Note:
    """What widens a range most."""
    if likely.reason == "confusion" and likely.confused_with:
        return Note(f"confusion with {likely.confused_with}", f"与“{likely.confused_with}”混淆")
    return REASONS[likely.reason]


def verdict(likely: LikelyArea) -> Note:
    """The `reason`, after a mark for a class that is too weak to quote."""
    return joined([TOO_WEAK, reason(likely)], ": ", "：") if likely.weak else reason(likely)


def overall(accuracy: AccuracyFigures) -> str:
    """Overall accuracy as text, with its interval where it has one."""
    interval = " (95% interval {:.3f} to {:.3f})".format(*accuracy.overall_ci95) if accuracy.overall_ci95 else ""
    return "" if accuracy.overall is None else f"{accuracy.overall:.3f}{interval}"


def tells_classes_apart(accuracy: AccuracyFigures) -> bool:
    """Whether two classes or more were tested. Otherwise kappa and user's accuracy mean nothing."""
    return sum(map(any, zip(*accuracy.matrix, strict=True))) > 1


def other_land(run: RunSummary) -> Note | None:
    """How much land is unlike every sample, if the run looked for it."""
    if run.region_fit is None:
        return None
    ha = run.unfamiliar_ha or 0
    share, name = ha / (sum(row["mapped_ha"] for row in run.areas.classes) or 1), run.region_fit.other_class
    amount = f"{ha:,.{0 if ha >= 10 or not ha else 1}f}"
    if share < NOTICEABLE_SHARE:
        return Note(
            f"Next to no land was found to be unlike every sample ({amount} ha).",
            f"几乎未发现与所有样本都不相似的土地（{amount} 公顷）。",
        )
    return Note(
        f'{amount} ha, or {share:.0%} of the classified land, are unlike every sample and count as "{name}". '
        "That is cover which nobody sampled, or else haze, shadow or a seam in the imagery.",
        f"有 {amount} 公顷（占已分类土地的 {share:.0%}）与所有样本都不相似，已计入“{name}”。"
        "这些是未采样的地类，也可能是影像中的薄雾、阴影或拼接缝。",
    )


def unshared_gaps(run: RunSummary) -> Note | None:
    """The periods that the region lacks more often than the samples do, if any."""
    if not (run.region_fit and run.region_fit.unshared_gaps):
        return None
    days = {period.label: period.start for series in run.series for period in series.periods}
    gaps = joined(f"{days.get(label, label)} ({share:.0%})" for label, share in run.region_fit.unshared_gaps.items())
    return Note(
        f"Part of the region has gaps in the imagery that the samples do not share: {gaps.en}. "
        f"The model was also trained on {run.region_fit.copies:,} copies of sample pixels with the region's gaps.",
        f"区域内部分土地的影像有缺失，而样本处没有：{gaps.zh}。"
        f"已将区域的缺失情况复制到 {run.region_fit.copies:,} 个样本像元的副本上，一并用于训练。",
    )
