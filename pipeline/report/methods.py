"""The methods paragraph. Each sentence is there only if the run did what it says."""

from collections.abc import Callable, Iterator
from pathlib import PurePath
from typing import Any

from classify.registry import make_classifier
from features.notes import Note, joined
from features.sensors import sensor_named
from pipeline.areas.doubts import shown_ranges
from pipeline.areas.notes import METHODS
from pipeline.report.glossary import cloud_tests, member, term
from pipeline.report.wording import counted, percent, say
from pipeline.results import Areas, CompareSummary, ImageryRecord, PredictSummary, RunSummary, SelectSummary, Summary

MOST_LISTED_PERIODS, MOST_LISTED_LAYERS = 6, 45


def methods(summary: Summary) -> Note:
    """The paragraph for any command but `rules` and `seasons`."""
    steps: dict[str, tuple[Callable[[Any], Iterator[Note]], ...]] = {
        "run": (_imagery, _samples, _features, _selection, _classifier, _region, _assessment, _mapping, _areas),
        "predict": (_imagery, _saved_model, _mapping, _areas),
        "select": (_table, _selection, _classifier, _assessment),
        "compare": (_table, _comparison, _assessment),
        "area": (_areas,),
    }
    return joined((sentence for step in steps[summary.command] for sentence in step(summary)), " ", "")


def period_name(start: object, end: object) -> Note:
    """A day, or a span of days."""
    return Note(str(start), str(start)) if start == end else say("{a} to {b}", "{a} 至 {b}", a=start, b=end)


def _imagery(summary: ImageryRecord) -> Iterator[Note]:
    for series in summary.series:
        periods = series.periods
        scenes = [scene for scene in summary.scenes if scene.used and scene.sensor == series.sensor]
        when = joined(period_name(period.start, period.end) for period in periods)
        yield say(
            "The imagery is {scenes} from {sensor} ({levels}), in {periods}: {when}.",
            "影像为 {sensor}（{levels}）共 {scenes}，分为 {periods}：{when}。",
            scenes=counted(len(scenes), "scene", "scenes", "景"),
            sensor=term(series.sensor),
            levels=joined(sorted({scene.level for scene in scenes})),
            periods=counted(len(periods), "period", "periods", "个时相"),
            when=when if len(periods) <= MOST_LISTED_PERIODS else period_name(periods[0].start, periods[-1].end),
        )
    if sensor_named(summary.series[0].sensor).embedding:
        yield Note(
            "Each period is one calendar year's embedding, as published.",
            "各时相为一个日历年的嵌入向量，按发布的原值使用。",
        )
        return
    tests = {test for scene in summary.scenes if scene.used for test in cloud_tests(scene.cloud_source)}
    if sources := sorted(tests - {"none"}):
        yield say("Cloud was screened with {sources}.", "去云依据：{sources}。", sources=joined(map(term, sources)))
    if any(period.start != period.end for period in summary.series[0].periods):
        yield Note("Each period is the median of its clear observations.", "各时相取晴空观测的中值合成。")
    yield Note(
        "Gaps were filled from the pixel's clear periods, or else with the training median.",
        "缺失值用该像元的晴空时相插补，无法插补时取训练样本的中值。",
    )


def _samples(summary: RunSummary) -> Iterator[Note]:
    yield say(
        "Of {read:,} samples, {used:,} were used, giving {pixels:,} pixels in {classes}.",
        "共读入样本 {read:,} 个，采用 {used:,} 个，得到 {classes}共 {pixels:,} 个像元。",
        classes=counted(len(summary.samples.by_class), "class", "classes", "类"),
        **dict(summary.samples),
    )


def _table(summary: SelectSummary | CompareSummary) -> Iterator[Note]:
    yield say(
        "Of the table's {read:,} rows, {used:,} were used, in {classes} classes. Its {columns:,} feature columns gave "
        "{offered:,} features.",
        "样本表共 {read:,} 行，采用 {used:,} 行，分属 {classes} 类；由 {columns:,} 个特征列得到 {offered:,} 个特征。",
        classes=len(summary.classes),
        columns=len(summary.columns.taken),
        offered=summary.features_offered,
        **dict(summary.samples),
    )


def _features(summary: RunSummary) -> Iterator[Note]:
    offered = summary.selectors[0].importances if summary.selectors else summary.features
    labels = {period.label for series in summary.series for period in series.periods}
    layers = {stem if label in labels else name for name in offered for stem, _, label in [name.rpartition("_")]}
    bands = [band for series in summary.series for band in series.bands if band in layers]
    named = joined([*dict.fromkeys(bands), *sorted(layers - set(bands))])
    count, settings = summary.features_offered, summary.settings["features"]
    if len(layers) <= MOST_LISTED_LAYERS:
        yield say("{n:,} features were built from {of}.", "由 {of} 构建 {n:,} 个特征。", n=count, of=named)
    else:
        yield say("{n:,} features were built.", "共构建 {n:,} 个特征。", n=count)
    if any(layer.lower().rpartition("_")[2] in settings["textures"] for layer in layers):
        yield say(
            "Textures are GLCM statistics of the first principal component, in a window of {side} by {side} pixels "
            "with {levels} grey levels.",
            "纹理为第一主成分的灰度共生矩阵统计量，窗口为 {side}×{side} 像元，灰度级为 {levels}。",
            side=2 * settings["texture_radius"] + 1,
            levels=settings["grey_levels"],
        )


def _selection(summary: RunSummary | SelectSummary) -> Iterator[Note]:
    if summary.selector:
        yield say(
            "{method} ranked the features and kept {kept}: the fewest whose out-of-bag kappa is near the best.",
            "用 {method} 对特征排序，取袋外 Kappa 接近最优的最小子集，共 {kept} 个特征。",
            method=term(summary.selector),
            kept=len(summary.features),
        )


def _classifier(summary: RunSummary | SelectSummary) -> Iterator[Note]:
    settings = make_classifier(summary.classifier, **summary.settings["parameters"]).get_params(deep=False)
    given = [f"{key} = {value}" for key, value in settings.items() if value is not None and key != "random_state"]
    yield say(
        "Classifier: {name} ({settings}).",
        "分类器：{name}（{settings}）。",
        name=term(summary.classifier),
        settings=joined([*given, say("seed {n}", "随机种子 {n}", n=summary.seed)], zh="，"),
    )
    if isinstance(summary, RunSummary) and (ensemble := summary.ensemble):
        members = (joined([member(key, summary.engine), percent(w, 0)], " ", " ") for key, w in ensemble.items())
        yield say("Its members' weights are: {members}.", "各成员的权重为：{members}。", members=joined(members))


def _region(summary: RunSummary) -> Iterator[Note]:
    if (fit := summary.region_fit) is None:
        return
    yield say(
        "The model was fitted to the region with {n:,} of its unlabelled pixels.",
        "利用区域内 {n:,} 个无标签像元使模型适应本区域。",
        n=fit.pixels,
    )
    if fit.copies:
        yield say(
            "The region's gaps were copied onto {n:,} copies of sample pixels.",
            "将区域的影像缺失复制到 {n:,} 个样本像元的副本上。",
            n=fit.copies,
        )
    yield say(
        "Unsampled land was sought by telling the samples from the unlabelled pixels{found}.",
        "通过区分样本与无标签像元来寻找未采样的地类{found}。",
        found=say(
            '; it made up {share} of them, and was trained as one more class, which is mapped as "{name}"',
            "，其占比为 {share}，作为新增的一类参与训练，在图中计入“{name}”",
            share=percent(fit.other_share),
            name=fit.other_class,
        )
        if fit.other_share
        else Note(", and none was found", "，结果未发现"),
    )
    if fit.weights:
        yield Note(
            "Classes were weighed to their estimated shares of the region.", "各类别按其在区域中的估计占比加权。"
        )


def _saved_model(summary: PredictSummary) -> Iterator[Note]:
    yield say(
        "A saved model ({name}, {n} features), trained on season {season}, was applied with no new samples.",
        "本次未使用新的训练样本，而是应用由 {season} 年样本训练的已有模型（{name}，{n} 个特征）。",
        name=term(summary.classifier),
        n=len(summary.features),
        season=summary.model.season,
    )


def _comparison(summary: CompareSummary) -> Iterator[Note]:
    yield say(
        "Each classifier was trained on the same rows, with seeds {seeds}.",
        "各分类器使用相同的训练数据，随机种子为 {seeds}。",
        seeds=joined(summary.seeds),
    )


def _assessment(summary: Summary) -> Iterator[Note]:
    settings = summary.settings["assessment"]
    if isinstance(summary, CompareSummary) and summary.scheme == "test table":
        yield Note("Accuracy was measured on a separate table.", "精度用独立的测试表评定。")
        return
    scheme = {
        "holdout": ("by withholding {share} of each class's fields", "留出各类 {share} 的地块"),
        "folds": ("by {folds}-fold cross-validation on whole fields", "以整块地为单位作 {folds} 折交叉验证"),
        "blocks": ("by {folds}-fold cross-validation on spatial blocks", "按空间区块作 {folds} 折交叉验证"),
    }[settings["scheme"]]
    yield say(
        "Accuracy was measured {how}{repeats}; what was tested took no part in selection or training.",
        "精度评定时{how}{repeats}，验证数据不参与特征选择和训练。",
        how=say(*scheme, share=percent(settings["test_share"], 0), folds=settings["folds"]),
        repeats=say(", {n} times over", "，重复 {n} 次", n=settings["repeats"]) if settings["repeats"] > 1 else "",
    )


def _mapping(summary: RunSummary | PredictSummary) -> Iterator[Note]:
    grid, smoothing, is_remote = summary.grid, summary.smoothing, summary.engine == "earthengine"
    if isinstance(summary, RunSummary):
        yield Note("The classifier was then trained again on all samples.", "随后用全部样本重新训练分类器。")
    yield say(
        "The map was made {where}, on {width:,} by {height:,} pixels in {crs}.",
        "制图在{where}完成，格网为 {width:,}×{height:,} 像元，坐标系为 {crs}。",
        where=Note("on Earth Engine", " Earth Engine 上") if is_remote else Note("locally", "本地"),
        **dict(grid, crs=grid.crs if len(str(grid.crs)) < 30 else Note("the imagery's system", "影像自带坐标系")),
    )
    if smoothing.strength:
        yield say(
            "Class probabilities were smoothed at strength {n}, among neighbouring pixels of like spectra.",
            "类别概率在光谱相近的相邻像元间平滑，强度为 {n}。",
            n=smoothing.strength,
        )
    if (fewest := smoothing.minimum_pixels) > 1:
        yield say("The minimum mapping unit is {n} pixels.", "最小制图单元为 {n} 个像元。", n=fewest)
    if mask := summary.settings["mask"]:
        # An Earth Engine id has no suffix, and means nothing without its start.
        named = PurePath(mask).name if PurePath(mask).suffix else mask
        yield say("Land outside {mask} was masked.", "{mask} 之外的土地已掩膜。", mask=named)
    merged_into = summary.merged_into if isinstance(summary, RunSummary) else {}
    if merged := {own: into for own, into in merged_into.items() if own != into}:
        yield say(
            'On the map, "{into}" stands for {names}.',
            "地图中的“{into}”包括：{names}。",
            into=joined(dict.fromkeys(merged.values())),
            names=joined(merged),
        )


def _areas(summary: Areas) -> Iterator[Note]:
    yield Note(
        "Mapped areas add up the pixels' true ground areas on the WGS 84 ellipsoid.",
        "制图面积为各像元在 WGS 84 椭球上的实际面积之和。",
    )
    if shown_ranges(summary.areas):
        yield Note(
            "Likely ranges are judged from the confusion on withheld fields, unsampled land, the number of fields and "
            "gaps in the imagery, and rest on no probability sample.",
            "可能范围依据留出地块上的混淆情况、未采样的地类、地块数量和影像缺失判断，并非来自概率样本。",
        )
    if estimate := summary.areas.estimate:
        yield say(
            "The estimates rest on {n:,} reference samples. {method}",
            "面积估计基于 {n:,} 个参考样本。{method}",
            n=estimate["used"],
            method=METHODS[estimate["method"]],
        )
