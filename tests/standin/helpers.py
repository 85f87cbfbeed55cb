"""What the stand-in's own tests share."""

import ee
import numpy as np

CRS, TRANSFORM = "EPSG:32650", [10, 0, 603000, 0, -10, 3548400]
L1C, L2A = "COPERNICUS/S2_HARMONIZED", "COPERNICUS/S2_SR_HARMONIZED"
CLOUD_SCORE = "GOOGLE/CLOUD_SCORE_PLUS/V1/S2_HARMONIZED"
PINNED = {"crs": CRS, "crsTransform": TRANSFORM}
ROOT = "projects/stand-in/assets/"


def finish(server, task):
    task.start()
    server.release_tasks()
    return task.status()


def exists(name):
    try:
        return bool(ee.data.getAsset(name))
    except ee.EEException:
        return False


def to_asset(server, image, name, width, height, **options):
    """The status of an export to the root folder, which is made if it is missing."""
    if not exists(ROOT):
        ee.data.createFolder(ROOT)
    region = box(0, 0, width, height)
    return finish(server, ee.batch.Export.image.toAsset(image, "d", ROOT + name, region=region, **PINNED, **options))


def grid(width, height, crs=CRS, transform=TRANSFORM):
    keys = ("scaleX", "shearX", "translateX", "shearY", "scaleY", "translateY")
    affine = dict(zip(keys, transform[:6], strict=True))
    return {"crsCode": crs, "affineTransform": affine, "dimensions": {"width": width, "height": height}}


def pixels(image, *size, **where):
    return ee.data.computePixels({"expression": image, "fileFormat": "NUMPY_NDARRAY", "grid": grid(*size, **where)})


def band(image, *size, **where):
    """A one-band image as a masked array."""
    both = pixels(image.rename("value").addBands(image.mask().rename("mask")), *size, **where)
    return np.ma.array(both["value"], mask=both["mask"] == 0)


def row(image, width):
    """The first row as a list, with None where it is masked."""
    return band(image, width, 1)[0].tolist()


def box(left, top, right, bottom):
    """A rectangle in pixel coordinates of the test grid."""
    return ee.Geometry.Rectangle([left, top, right, bottom], ee.Projection(CRS, TRANSFORM), False)


def point(col, row):
    return ee.Geometry.Point([col + 0.5, row + 0.5], ee.Projection(CRS, TRANSFORM))
