"""Every operation written out pixel by pixel, and short ways to run a tree on arrays."""

import math

import numpy as np
from affine import Affine
from odc.geo.geobox import GeoBox

from classify.rules.arrays import Patch
from classify.rules.blocks import BlockEvaluator
from classify.rules.compiler import compile_tree
from classify.rules.tree import tree_from
from features.local.windows import Block
from features.parallel import map_threads


def focal(image, valid, down, across, reduce):
    result = np.zeros(image.shape)
    for y, x in np.argwhere(valid):
        window = np.s_[max(y - down, 0) : y + down + 1, max(x - across, 0) : x + across + 1]
        result[y, x] = reduce(image[window][valid[window]].astype(float))
    return result


def buffer(image, valid, distance, height=1, width=1):
    sources = np.argwhere((image != 0) & valid)
    result = np.zeros(image.shape, bool)
    for y, x in np.ndindex(image.shape):
        result[y, x] = any(math.hypot((y - v) * height, (x - u) * width) <= distance for v, u in sources)
    return result


def shift(image, valid, down, right):
    result = np.zeros(image.shape)
    for y, x in np.argwhere(valid):
        if 0 <= y + down < image.shape[0] and 0 <= x + right < image.shape[1]:
            result[y + down, x + right] = image[y, x]
    return result


def flood(image, valid, neighbours):
    """Each clump as a tuple of row and column indices."""
    left = {(y, x) for y, x in np.argwhere((image != 0) & valid).tolist()}
    moves = [(v, u) for v in (-1, 0, 1) for u in (-1, 0, 1) if neighbours == 8 or not (v and u)]
    while left:
        members = [left.pop()]
        for y, x in members:
            for place in [(y + v, x + u) for v, u in moves]:
                if place in left and image[place] == image[y, x]:
                    left.remove(place)
                    members.append(place)
        yield tuple(np.transpose(members))


def clumps(image, valid, least, most, neighbours):
    result = np.zeros(image.shape, bool)
    for members in flood(image, valid, neighbours):
        result[members] = least <= len(members[0]) <= most
    return result


def clump_share(image, condition, valid, neighbours):
    result = np.zeros(image.shape)
    for members in flood(image, valid, neighbours):
        result[members] = np.mean(condition[members] != 0)
    return result


class Arrays:
    def __init__(self, valid=None, **layers):
        self.layers = {name: np.asarray(image, np.float32) for name, image in layers.items()}
        shape = next(iter(self.layers.values())).shape
        self.valid = np.ones(shape, bool) if valid is None else valid
        self.grid, self.whole = GeoBox(shape, Affine.identity(), None), Block(0, 0, *shape)

    def read(self, window, names):
        return Patch({name: self.layers[name][window.slices] for name in names}, self.valid[window.slices])


def tree_of(when="result", **tables):
    return tree_from({"rules": [{"class": "found", "when": when}], **tables}, "test.toml")


def layer(expression, imagery, side=None, pixel_size=None):
    """NaN where there is no data."""
    plan = compile_tree(tree_of(layers={"result": expression}), imagery.layers, pixel_size)
    return BlockEvaluator(plan, imagery, side).layers(imagery.whole)["result"]


def classes(tree, imagery, side=None, threads=None):
    codes = np.full(imagery.valid.shape, 99, np.uint8)
    evaluator = BlockEvaluator(compile_tree(tree, imagery.layers, None), imagery, side, threads)
    evaluator.prepare()
    pieces = map_threads(evaluator.classify, evaluator.blocks, evaluator.threads)
    for block, found in zip(evaluator.blocks, pieces, strict=True):
        codes[block.slices] = found
    return codes
