"""The products that are known by the names of their files. SAFE and MTL products are known by their metadata."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from features.scaling import TEN_THOUSANDTHS, Scaling
from features.sensors import landsat, sentinel2
from features.sensors.definition import QualityBand
from features.sensors.registry import FMASK, FMASK_BITS


@dataclass(frozen=True, kw_only=True)
class Product:
    """What a product's name settles. All patterns are regular expressions, of any case, for a file's name."""

    title: str
    pattern: str
    """Finds the product. Where there are `images`, its groups are what the files of one scene have in common."""
    satellite: str
    """Whose band numbers it has, as `scenes.sensor` would say it."""
    level: str
    scaling: Scaling = TEN_THOUSANDTHS
    nodata: tuple[float, ...] = ()
    images: tuple[str, ...] = ()
    """Patterns for the files that hold reflectance, the best first, where others lie beside them."""
    band_orders: tuple[tuple[str, ...], ...] = ()
    """The bands of such a file, for each number of bands that it may have. "-" is one that is not used."""
    masks: Mapping[str, QualityBand] = field(default_factory=dict)
    """Its masks, by a pattern for their files. Each is the first band of its file."""

    def scene_name(self, name: str) -> str:
        """What the file called `name` has in common with the other files of its scene."""
        match = re.search(self.pattern, name, re.IGNORECASE)
        return "_".join(match.groups()) if match else name


_HLS_MASKS = {r"\.Fmask$": FMASK_BITS}
# Any bit of CLM is cloud or shadow, and bit 2 of MG2 is snow. R1 is at 10 m and R2 at 20 m.
_MAJA_MASKS = {"_CLM_R[12]$": QualityBand("CLM"), "_MG2_R[12]$": QualityBand("MG2", bits=0b100, marks_cloud=False)}
# No data, cloud (two bits), shadow and snow.
_FORCE_MASKS = {"_QAI$": QualityBand("QAI", bits=0b11111)}
_PLANET_SCENE = r"(\d{8}_\d{6}_(?:\d\d_)?(?:\d_)?\w{4})_3B_"
# The first band of a usable-data mask is 1 where the pixel is clear.
_PLANET_MASKS = {"_udm2": QualityBand("UDM2", classes=(0,), highest=1)}
_PLANET_BANDS = (("blue", "green", "red", "nir"), ("-", "blue", "-", "green", "-", "red", "rededge1", "nir"))
_LANDSAT_SCENE = r"L[CETO]0[45789]_L[12]\w\w_\d{6}_\d{8}_\d{8}"


def _force(code: str, satellite: str, level: str, bands: tuple[str, ...]) -> Product:
    return Product(
        title="FORCE",
        pattern=rf"^(\d{{8}}_LEVEL2_{code})_(?!TOA)",
        satellite=satellite,
        level=level,
        images=("_BOA$",),
        band_orders=(bands,),
        masks=_FORCE_MASKS,
    )


def _australian(code: str, satellite: str, level: str) -> Product:
    return Product(
        title="Digital Earth Australia",
        pattern=rf"^(ga_{code})_(?:nbart?|oa)_[\d-]+_([a-z\d]+_\d{{4}}-\d\d-\d\d)_",
        satellite=satellite,
        level=level,
        nodata=(-999,),
        images=(r"_nbart_.*_band\d\da?$", r"_nbar_.*_band\d\da?$"),
        masks={"_fmask$": FMASK},
    )


PRODUCTS = (
    Product(title="HLS L30", pattern="HLS[._-]?L30", satellite="landsat-8", level="L2", masks=_HLS_MASKS),
    Product(title="HLS S30", pattern="HLS[._-]?S30", satellite="sentinel-2", level="L2A", masks=_HLS_MASKS),
    Product(
        title="Theia (MAJA)",
        pattern=r"(SENTINEL2[A-D]_\d{8}-\d{6}-\d{3}_L2A_T\d\d[A-Z]{3})_",
        satellite="sentinel-2",
        level="L2A",
        nodata=(-10_000,),
        images=(r"_FRE_B\w+$", r"_SRE_B\w+$"),
        masks=_MAJA_MASKS,
    ),
    Product(
        title="PlanetScope",
        pattern=rf"{_PLANET_SCENE}(?:AnalyticMS_SR|udm2)",
        satellite="other",
        level="SR",
        images=("_AnalyticMS_SR.*_harmonized", "_AnalyticMS_SR"),
        band_orders=_PLANET_BANDS,
        masks=_PLANET_MASKS,
    ),
    _force("SEN2[A-D]", "sentinel-2", "L2A", sentinel2.DEFINITION.bands),
    _force("LND0[45789]", "landsat-8", "L2", landsat.BANDS),
    _australian("s2[a-d]m", "sentinel-2", "L2A"),
    _australian("ls[89]c", "landsat-8", "L2"),
    _australian("ls(?:5t|7e)", "landsat-7", "L2"),
    *(
        Product(
            title="Landsat Collection 1 surface reflectance",
            pattern=rf"((?=L.0{crafts}){_LANDSAT_SCENE}_01_\w\w)_(?:sr_|pixel_qa)",
            satellite=satellite,
            level="L2",
            nodata=(20_000,),
            images=(r"_sr_b(and)?\d$",),
            masks={"_pixel_qa$": landsat.PIXEL_QA},
        )
        for crafts, satellite in (("8", "landsat-8"), ("[457]", "landsat-7"))
    ),
)


def product_named(name: str) -> Product | None:
    """The known product that a file or a catalogue's item belongs to."""
    return next((product for product in PRODUCTS if re.search(product.pattern, name, re.IGNORECASE)), None)
