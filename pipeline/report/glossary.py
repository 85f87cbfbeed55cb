"""What the report calls the things that a summary names. A name that is not here is shown as it is."""

import re

from classify.registry import CLASSIFIERS
from features.notes import Note
from features.sensors import sensor_title
from pipeline.areas.tables import MASKED_LAND, NO_ZONE, UNOBSERVED_LAND
from pipeline.report.wording import Words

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


def term(key: str) -> Words:
    """The name of a classifier, a selector, a sensor or the like."""
    return CLASSIFIERS[key].title if key in CLASSIFIERS else TERMS.get(key) or sensor_title(key)


def cloud_tests(source: str) -> list[str]:
    """The tests that a scene's `cloud_source` lists."""
    return re.split(", | and ", source)


def member(key: str, engine: str) -> Words:
    """The name of one of the ensemble's members. On Earth Engine its own forest stands in for the extra trees."""
    return term("forest" if (key, engine) == ("trees", "earthengine") else key)
