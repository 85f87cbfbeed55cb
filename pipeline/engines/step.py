from odc.geo.geobox import GeoBox


def preview_step(grid: GeoBox) -> int:
    return -(-max(grid.shape) // 2000)
