"""What the report calls the things that a summary names. A name that is not here is shown as it is."""

import re

from classify.registry import CLASSIFIERS
from features.notes import Note
from pipeline.areas.tables import MASKED_LAND, NO_ZONE, UNOBSERVED_LAND
from pipeline.report.wording import Words

STAMPS = {"simulated": Note("SIMULATED", "模拟数据"), "provisional": Note("PROVISIONAL", "初步结果")}
TERMS: dict[str, Words] = {
    "trees": Note("Extra trees", "极端随机树"),
    "forest": Note("Earth Engine's random forest", "Earth Engine 随机森林"),
    "kernel": Note("Kernel model", "核方法模型"),
    "rf-rfe": "RF-RFE",
    "relieff": "ReliefF",
    "cfs": "CFS",
    "multisurf": "MultiSURF",
    "ga": Note("genetic search", "遗传算法"),
    "pso": Note("particle swarm", "粒子群"),
    "ga-pso": Note("genetic swarm", "遗传粒子群"),
    "abc": Note("bee colony", "人工蜂群"),
    "rprop": Note("back-propagation", "反向传播"),
    "lvq1": "LVQ1",
    "lvq2": "LVQ2",
    "adam": "Adam",
    "landsat": "Landsat",
    "sentinel-1": "Sentinel-1",
    "sentinel-2": "Sentinel-2",
    "spectral test": Note("spectral test", "光谱阈值检测"),
    "mask file": Note("mask file", "云掩膜文件"),
    "none": Note("none", "无"),
    "drive": "Google Drive",
    "gcs": "Google Cloud Storage",
    "asset": "Earth Engine Assets",
    NO_ZONE: Note(NO_ZONE, "（不属于任何分区）"),
    MASKED_LAND: Note("Masked", "已掩膜"),
    UNOBSERVED_LAND: Note("Unobserved", "无有效观测"),
}
# The readers and the engines speak English. Each key is a pattern, whose groups its translation may use.
# Why a row or a column was left out.
REASONS = {
    "it has no class": "没有类别",
    "it has no feature values": "没有特征值",
    "it is a row of totals": "是合计行",
    "it is a line, .*": "是线要素，而样本应为点或面",
    "its class is in classes.drop": "类别已在 classes.drop 中排除",
    "its coordinates or geometry are missing.*": "坐标或几何缺失，或无法读取",
    "it is under cloud .*": "各期均被云遮挡或不在影像范围内",
    "it lies outside .* swapped": "位于范围之外，经纬度可能写反",
    "it lies outside the region": "位于区域之外",
    "it lies outside the imagery": "位于影像范围之外",
    "it duplicates row .*": "与同一像元上的同类样本重复",
    'its class conflicts with row .*, which has "(.*)" on the same pixel': r"与同一像元上的“\1”样本类别冲突",
    "an id": "编号",
    "a coordinate": "坐标",
    "an area or a length": "面积或长度",
    "a date": "日期",
    "a class or a code": "类别或代码",
    "a recoding of the label": "类别的另一种编码",
    "a recoding of the label, or a field id": "类别的另一种编码，或地块编号",
    "a repeated column": "重复的列",
    "the label": "类别列",
    "not matched by --features": "与 --features 不匹配",
    "not numbers": "不是数值",
    "empty": "空列",
    "constant": "取值不变",
}
NOTES = {
    r'The classes were taken from the column "(.*)"\.': r"类别取自“\1”列。",
    r'Samples with the same "(.*)" are treated as one field\.': r"“\1”相同的样本视为同一地块。",
    r'Rows with the same "(.*)" are treated as one field\.': r"“\1”相同的行视为同一地块。",
    r"Each class is one row of many parts, so each part is treated as a field\.": (
        "每个类别是一行多部件要素，因此每个部件视为一个地块。"
    ),
    r"At most (.*) pixels were taken from a polygon, so that large fields do not outweigh small\.": (
        r"每个多边形最多取 \1 个像元，以免大地块的权重过高。"
    ),
    r"Pixels left out because samples give them different classes: (.*)\.": r"因样本类别冲突而舍弃的像元：\1 个。",
    r'classes\.(.*?) names "(.*)", which is not a class in (.*)\.': r"classes.\1 中的“\2”不是 \3 中的类别。",
    r'No sample is labelled "(.*)", which classes\.keep names, so no classes were merged\. '
    r"If it is there under another name, correct classes\.keep\.": (
        r"没有样本标注为 classes.keep 中的“\1”，因此未合并类别。若样本中用了别的名称，请修改 classes.keep。"
    ),
    r"No sample of (.*) can be used, so that land is mapped as the other classes\.": (
        r"\1 没有可用的样本，这些土地被分入了其他类别。"
    ),
    r"The imagery has no date, so (.*) stands for it\. To give it one, set scenes\.date\.": (
        r"影像没有日期，暂以 \1 代替，可用 scenes.date 指定。"
    ),
    r"(.*) scenes do not state their level, and are taken as (.*)\.": r"有 \1 景影像未注明处理级别，按 \2 处理。",
    r"There is no cloud-mask file for (.*)\.": r"以下日期没有云掩膜文件：\1。",
    r"(.*) of (.*) scenes have no cloud information, and were taken to be clear\.": (
        r"\2 景影像中有 \1 景没有云信息，已按无云处理。"
    ),
    r"(.*) of (.*) scenes have no cloud information, and were screened by a simple spectral test, which misses "
    r"shadows and some thin cloud\. It needs reflectance: for raw counts, set scenes\.spectral_test = false\.": (
        r"\2 景影像中有 \1 景没有云信息，改用简单的光谱阈值检测，可能漏掉云影和部分薄云。"
        "该检测需要反射率；若影像为原始 DN 值，请设置 scenes.spectral_test = false。"
    ),
    r"The boundary is that of (.*) \((.*) km²\) in geoBoundaries 6\.0, and is not an official one\.": (
        r"边界取自 geoBoundaries 6.0 中的 \1（\2 平方千米），并非官方边界。"
    ),
    r"Cloud Score\+ has nothing for (.*) of the (.*) Sentinel-2 scenes, the first on (.*)\. "
    r"They were masked by (.*) alone\.": (
        r"\2 景 Sentinel-2 影像中有 \1 景没有 Cloud Score+ 数据（最早为 \3），仅用 \4 去云。"
    ),
    r"Only Sentinel-1's ascending passes were used\.": "仅使用了 Sentinel-1 的升轨影像。",
    r"Only Sentinel-1's descending passes were used\.": "仅使用了 Sentinel-1 的降轨影像。",
    r"A request to Earth Engine has room for about (.*) of the (.*) training pixels\. They were drawn at random, "
    r"class by class, for the assessment and for the map alike\.": (
        r"Earth Engine 的单次请求只能容纳 \2 个训练像元中的约 \1 个，精度评定和制图均按类别随机抽取。"
    ),
    r"To fit a request to Earth Engine, the outline of the boundary was moved by up to (.*) m\.": (
        r"受 Earth Engine 请求大小的限制，边界已简化，最大偏移 \1 米。"
    ),
    r"The model comes from the other engine\. Its trees are extra trees locally, and a random forest trained again on "
    r"Earth Engine, so the two engines' maps can differ\.": (
        "模型来自另一引擎。其中的树模型在本地为极端随机树，在 Earth Engine 上为重新训练的随机森林，两者的结果可能不同。"
    ),
    r"The model's classifier was trained locally\. It was trained again on Earth Engine, on the same table with the "
    r"same settings, so the map can differ from the one that the local engine would make\.": (
        "模型的分类器原在本地训练，现用相同的样本和参数在 Earth Engine 上重新训练，结果可能与本地不同。"
    ),
    r"The model's classifier was trained on Earth Engine\. It was trained again here, on the same table with the same "
    r"settings, so the map can differ from the one that Earth Engine would make\.": (
        "模型的分类器原在 Earth Engine 上训练，现用相同的样本和参数在本地重新训练，结果可能与 Earth Engine 不同。"
    ),
    r"(.*): (.*) ha were classified in (.*) and (.*) ha in (.*), so part of the change is in the land that was "
    r"mapped\.": r"\1：\3 年已分类 \2 公顷，\5 年为 \4 公顷，因此部分变化来自制图范围的不同。",
}


def term(key: str) -> Words:
    """The name of a classifier, a selector, a sensor or the like."""
    return CLASSIFIERS[key].title if key in CLASSIFIERS else TERMS.get(key, key)


def cloud_tests(source: str) -> list[str]:
    """The tests that a scene's `cloud_source` lists."""
    return re.split(", | and ", source)


def member(key: str, engine: str) -> Words:
    """The name of one of the ensemble's members. On Earth Engine its own forest stands in for the extra trees."""
    return term("forest" if (key, engine) == ("trees", "earthengine") else key)


def translated(english: str) -> Words:
    """A reason or a note in both languages, or as it is if it is not known."""
    for pattern, chinese in (REASONS | NOTES).items():
        if match := re.fullmatch(pattern, english, re.DOTALL):
            return Note(english, match.expand(chinese))
    return english
