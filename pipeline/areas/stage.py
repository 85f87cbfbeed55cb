"""From a map to every file about areas: the last stage of `cropmap run`, and the whole of `cropmap area`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import geopandas as gpd
import numpy as np
from pydantic import ValidationError

from features.errors import InputError
from features.notes import Language, Note
from pipeline.areas.estimate import Estimate, MapView
from pipeline.areas.notes import JUDGED, MAPPED_ONLY, METHODS, NOT_THE_COUNTY, WARNINGS, NoEstimate, marks_among, naming
from pipeline.areas.parcels import Parcels, classify_parcels, read_parcels, tally_parcels, write_parcels
from pipeline.areas.points import estimate_as_declared, estimate_from_design
from pipeline.areas.reference import Reference, read_reference, trained_classes
from pipeline.areas.settings import AreaSettings
from pipeline.areas.squares import estimate_from_squares
from pipeline.areas.tables import NO_ZONE, AreaTables, area_tables, write_tables
from pipeline.areas.workbook import write_workbook
from pipeline.csvfile import records, write_csv
from pipeline.inputs.columns import listed
from pipeline.inputs.settings import ClassSettings
from pipeline.maps.legend import MASKED, Legend
from pipeline.maps.mapfile import open_map
from pipeline.maps.opening import is_marked, run_summary
from pipeline.maps.tally import Zones, read_zones, tally_map
from pipeline.results import Areas, AreaTable, LikelyArea

AREA_FILES = ("areas.csv", "areas.xlsx", "zones.csv", "parcels.csv", "parcels.gpkg", "reference_unused.csv")
NOTICEABLE_HA = 0.005


@dataclass(frozen=True)
class AreaInputs:
    """The user's files for this stage. Any may be None."""

    reference: Reference | None
    zones: Zones | None
    parcels: Parcels | None


@dataclass(frozen=True)
class AreaResult:
    """What a report shows. `notes` holds all that a reader must know."""

    legend: Legend
    tables: AreaTables
    estimate: Estimate | None
    parcels: gpd.GeoDataFrame | None
    notes: tuple[Note, ...]
    likely: Mapping[str, LikelyArea] = field(default_factory=dict)

    @property
    def marks(self) -> dict[str, bool]:
        """The flags of `WARNINGS`, each only if it holds."""
        return marks_among(self.notes)

    def summary(self) -> Areas:
        """This stage's part of summary.json."""
        tables, estimate = self.tables, self.estimate
        described = None
        if estimate:
            overall = estimate.table.filter(like="overall").iloc[0].to_dict()
            described = {"method": estimate.method, "used": estimate.used, "unused": len(estimate.unused), **overall}
        return Areas(
            classes=self.legend.codes,
            region_ha=tables.region_ha,
            masked_ha=tables.masked_ha,
            unobserved_ha=tables.unobserved_ha,
            areas=AreaTable(
                classes=records(tables.classes), estimate=described, likely=self.likely, notes=list(self.notes)
            ),
        )


def run_area(
    maps: Path | Sequence[Path], settings: AreaSettings, folder: Path, language: Language = "en"
) -> AreaResult:
    """`cropmap area`: write the areas of any classified map into `folder`."""
    refuse_replacing_inputs(settings, folder)
    class_map = open_map(maps, settings.class_names)
    path = class_map.parts[0].path
    inputs = read_area_inputs(settings, trained_classes(path))
    view = MapView(class_map.legend, tally_map(class_map, inputs.zones), class_map.values_at, class_map.recode)
    if not view.mapped_ha.any():
        raise InputError(f"{path} has no classified pixel. Check that it is the right map.")
    parcel_tally = tally_parcels(class_map, inputs.parcels) if inputs.parcels else None
    notes, likely = _notes_from_run(path, view), _ranges_from_run(path, view)
    return write_areas(folder, inputs, view, parcel_tally, language, notes, likely)


def _ranges_from_run(map_path: Path, view: MapView) -> dict[str, LikelyArea]:
    """The likely ranges of the run behind a map, if the map still has that run's areas."""
    try:
        areas = AreaTable.model_validate(run_summary(map_path).get("areas"))
    except ValidationError:
        return {}
    recorded = {row.get("class"): row.get("mapped_ha") or 0 for row in areas.classes}
    same = all(
        name in areas.likely and np.isclose(recorded.get(name, 0), ha, 1e-3) for name, ha in view.mapped_ha.items()
    )
    return areas.likely if same else {}


def _notes_from_run(map_path: Path, view: MapView) -> list[Note]:
    """The notes that come from the run behind a map. Only it knows how much land was masked or unobserved."""
    summary = run_summary(map_path)
    notes = [note for flag, note in WARNINGS.items() if is_marked(map_path, flag)]
    if NOT_THE_COUNTY.en in summary.get("areas", {}).get("notes", ()):
        notes.append(NOT_THE_COUNTY)
    hidden = sum(ha for ha in map(summary.get, ("masked_ha", "unobserved_ha")) if isinstance(ha, int | float))
    if hidden and not view.tally[:, MASKED:].any():
        notes.append(
            Note(
                f"The run that made this map left {hidden:,.1f} ha masked or unobserved. No figure here includes them.",
                f"制图时有 {hidden:,.1f} 公顷被掩膜或无有效观测，这部分土地未计入任何数字。",
            )
        )
    return notes


def refuse_replacing_inputs(settings: AreaSettings, folder: Path) -> None:
    """Raise if one of the user's files has the path of an output in `folder`."""
    outputs = {(folder / name).resolve() for name in AREA_FILES}
    for path in (settings.reference, settings.zones, settings.parcels):
        if path and path.resolve() in outputs:
            raise InputError(f"{path} would be replaced by the output of that name. Choose another --out.")


def read_area_inputs(settings: AreaSettings, classes: ClassSettings | None = None) -> AreaInputs:
    """Read and check the files that `settings` names. This needs no map, so do it before the slow work."""
    return AreaInputs(
        read_reference(settings.reference, settings, classes) if settings.reference else None,
        read_zones(settings.zones, settings.zone_name, settings.zones_file) if settings.zones else None,
        read_parcels(settings.parcels, settings.parcels_file) if settings.parcels else None,
    )


def estimate_from_reference(view: MapView, reference: Reference) -> Estimate:
    """Estimate by the method that the sample's design calls for. Raises `NoEstimate` where it supports no interval."""
    design = reference.design
    if not view.mapped_ha.any():
        raise NoEstimate("The map has no classified land.", "地图中没有已分类的土地。")
    if design:
        return (estimate_from_squares if design.squares else estimate_from_design)(view, reference, design)
    if reference.settings.sampling:
        return estimate_as_declared(view, reference)
    raise NoEstimate(
        f"{reference.source} has no design, so it is not known to be a probability sample and gives no interval. "
        "Give its design.json with --design or, if you drew it at random yourself, set areas.sampling.",
        f"{reference.source} 没有抽样设计，无法确认是概率样本，因此不给出置信区间。请用 --design 指定 design.json；"
        "若为自行随机抽取，请设置 areas.sampling。",
    )


def write_areas(
    folder: Path,
    inputs: AreaInputs,
    view: MapView,
    parcel_tally: np.ndarray | None = None,
    language: Language = "en",
    extra_notes: Sequence[Note] = (),
    likely: Mapping[str, LikelyArea] | None = None,
) -> AreaResult:
    """Write those of `AREA_FILES` that the inputs call for.

    `view.tally` is by `inputs.zones`. With parcels, `parcel_tally` is the tally by `inputs.parcels.zones`.
    `extra_notes` go before all others. `likely` is by the map's classes; in the tables an estimate takes its place.
    """
    marks, likely = marks_among(extra_notes), likely or {}
    if "near_chance" in marks:
        lost = {"weak": True, "reason": "confusion", "confused_with": None}
        likely = {name: LikelyArea.of(one, **lost) for name, one in likely.items()}
    estimate, notes = None, [JUDGED if likely else MAPPED_ONLY]
    if inputs.reference:
        try:
            estimate = estimate_from_reference(view, inputs.reference)
            notes = [METHODS[estimate.method], *estimate.notes]
        except NoEstimate as refusal:
            notes.append(refusal.note)
    zone_names = inputs.zones.names if inputs.zones else ()
    tables = area_tables(view.tally, view.legend, estimate.table if estimate else None, zone_names, likely)
    notes = [*extra_notes, *notes, *_unclassified_notes(tables), *_zone_notes(inputs.zones, tables)]
    parcels = None
    if inputs.parcels and parcel_tally is not None:
        parcels = classify_parcels(inputs.parcels, parcel_tally, view, marks)
        if blank := int(parcels["map_class"].isna().sum()):
            notes.append(
                Note(
                    f"Parcels with no classified land, and so no class: {blank:,} of {len(parcels):,}.",
                    f"{len(parcels):,} 个地块中有 {blank:,} 个不含已分类土地，因此没有类别。",
                )
            )

    folder.mkdir(parents=True, exist_ok=True)
    write_tables(tables, folder, marks)
    write_workbook(folder / "areas.xlsx", tables, estimate, notes, language, likely)
    if parcels is not None:
        write_parcels(parcels, folder)
    if estimate:
        write_csv(estimate.unused, folder / "reference_unused.csv")
    return AreaResult(view.legend, tables, estimate, parcels, tuple(notes), likely)


def _unclassified_notes(tables: AreaTables) -> list[Note]:
    kinds = (
        (tables.masked_ha, "are masked", "被掩膜"),
        (tables.unobserved_ha, "had no clear observation", "无有效观测"),
    )
    return [
        Note(
            f"{ha:,.2f} ha {en}. Any crop there is in none of the classes' figures.",
            f"有 {ha:,.2f} 公顷{zh}，其中的作物未计入各类面积。",
        )
        for ha, en, zh in kinds
        if ha > NOTICEABLE_HA
    ]


def _zone_notes(zones: Zones | None, tables: AreaTables) -> list[Note]:
    if zones is None or tables.zones is None:
        return []
    totals = tables.zones.sum(axis=1)
    outside, named = totals.iloc[len(zones) :].sum(), totals.iloc[: len(zones)]
    repeated, overlap = listed(zones.repeated_names), zones.overlap_ha
    candidates = (
        (
            tables.is_estimated,
            "Areas by zone are mapped areas. The estimates are for the whole region.",
            "分区面积为制图面积，估计值仅针对整个区域。",
        ),
        (
            outside > NOTICEABLE_HA,
            f"{outside:,.2f} ha of the region lie in no zone, and are listed as {NO_ZONE}.",
            f"区域内有 {outside:,.2f} 公顷不属于任何分区，已单独列出。",
        ),
        (
            overlap > NOTICEABLE_HA,
            f"Zones overlap on {overlap:,.2f} ha. That land counts once, in the smaller zone.",
            f"分区之间有 {overlap:,.2f} 公顷重叠，只计入较小的分区。",
        ),
        (
            bool(zones.repeated_names),
            f"Polygons that share a name count as one zone: {repeated}. To keep them apart, set areas.zone_name.",
            f"同名多边形已合并为一个分区：{repeated}。如需分开统计，请设置 areas.zone_name。",
        ),
    )
    empty = naming(named.index[named == 0], "These zones hold none of the region", "以下分区不在制图区域内")
    return [Note(en, zh) for applies, en, zh in candidates if applies] + empty
