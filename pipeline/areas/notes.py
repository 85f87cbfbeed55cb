"""What a reader of the figures must be told, in both of the report's languages."""

from collections.abc import Collection, Sequence

from features.notes import Note, joined
from pipeline.inputs.columns import listed


class NoEstimate(Exception):
    """The sample cannot support an interval. Mapped areas are still reported, with this note."""

    def __init__(self, en: str, zh: str) -> None:
        super().__init__(en)
        self.note = Note(en, zh)


METHODS = {
    "olofsson": Note(
        "Stratified estimator, with the map's classes as strata (Olofsson et al. 2014).",
        "分层估计，以地图类别为层（Olofsson 等，2014）。",
    ),
    "stehman": Note(
        "Stratified estimator, with strata that differ from the map's classes (Stehman 2014).",
        "分层估计，分层与地图类别不同（Stehman，2014）。",
    ),
    "poststratified": Note(
        "Simple random sample, post-stratified by map class (Olofsson et al. 2014).",
        "简单随机抽样，按地图类别事后分层（Olofsson 等，2014）。",
    ),
    "simple": Note(
        "Simple random sample, with each class's share of the points.", "简单随机抽样，按各类样点比例估计。"
    ),
    "regression": Note(
        "Regression estimator on a simple random sample of surveyed squares, with a jackknife variance.",
        "回归估计，基于简单随机抽取的实测样方，方差用刀切法计算。",
    ),
}
# Keyed by the flags of a run's summary, the gravest first.
WARNINGS = {
    "near_chance": Note(
        "THE MODEL IS LITTLE BETTER THAN CHANCE. Do not quote its mapped areas. Likely causes: the wrong label column, "
        "labels or coordinates that are shifted, samples of another season, dates that do not separate the crops, or "
        "too few fields.",
        "模型与随机猜测相差无几，请勿引用其制图面积。可能的原因：类别列选错、标签或坐标错位、样本来自其他年份、"
        "所选日期无法区分作物，或样本地块太少。",
    ),
    "simulated": Note("SIMULATED DATA. These figures describe no real place.", "模拟数据，不代表任何真实地区。"),
    "provisional": Note("PROVISIONAL. The season is still under way.", "初步结果，本季尚未结束。"),
}
STAMPS = {
    "near_chance": Note("LITTLE BETTER THAN CHANCE", "近乎随机猜测"),
    "simulated": Note("SIMULATED", "模拟数据"),
    "provisional": Note("PROVISIONAL", "初步结果"),
}
NOT_THE_COUNTY = Note(
    "These areas are of a bounding box, and are not the county's. Give --boundary for the county's own.",
    "以上为外接矩形范围内的面积，并非全县面积。如需全县面积，请用 --boundary 提供县界。",
)
MAPPED_ONLY = Note(
    "These are mapped areas: counts of pixels, biased by the map's errors. For estimates with intervals, draw a "
    "sample with cropmap plan, label it, and give it as --reference.",
    "表中为制图面积，即像元统计值，含分类误差造成的偏差。如需带置信区间的估计值，请用 cropmap plan 抽样，"
    "填写类别后通过 --reference 提供。",
)
JUDGED = Note(
    "These are mapped areas: counts of pixels, biased by the map's errors. Each likely range is the map's own "
    "judgement, which no survey has checked. For a real interval, draw a sample with cropmap plan, label it, and give "
    "it as --reference.",
    "表中为制图面积，即像元统计值，含分类误差造成的偏差。“可能范围”是地图对自身误差的判断，未经实地调查检验。"
    "如需真正的区间估计，请用 cropmap plan 抽样，填写类别后通过 --reference 提供。",
)


def naming(names: Collection[object], en: str, zh: str) -> list[Note]:
    """A note that ends in a list of `names`, or no note if there are none."""
    return [Note(f"{en}: {listed(names)}.", f"{zh}：{listed(names)}。")] if len(names) else []


def marks_among(notes: Sequence[Note]) -> dict[str, bool]:
    """The flag of each of `WARNINGS` that is among `notes`."""
    return {flag: True for flag, note in WARNINGS.items() if note in notes}


def stamp_of(flags: Collection[str]) -> Note | None:
    """The few words that stand for the `WARNINGS` of `flags` on a figure or a sheet."""
    return joined((stamp for flag, stamp in STAMPS.items() if flag in flags), ", ", "，") if flags else None
