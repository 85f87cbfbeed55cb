"""What each command found, as typed models. summary.json, the console and the report are all made from these.

A field that was never set is left out of the file. Accuracies are fractions from 0 to 1, and None where undefined.
"""

from datetime import date
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer

from features.notes import Note

# The file holds the English wording alone.
Text = Annotated[
    Note, BeforeValidator(lambda text: Note(text, text) if isinstance(text, str) else text), PlainSerializer(str)
]
Rows = list[dict[str, Any]]
"""A table as plain data, with the columns of its CSV file."""
ByClass = dict[str, float | None]


class Result(BaseModel):
    """A frozen part of a summary."""

    model_config = ConfigDict(frozen=True, extra="forbid", validate_by_name=True, serialize_by_alias=True)

    @classmethod
    def of(cls, *parts: "Result", **fields: Any) -> Self:
        """One made from the fields that are set in `parts`, and then `fields`. Later ones win."""
        return cls(**{name: getattr(part, name) for part in parts for name in part.model_fields_set} | fields)

    def as_json(self) -> dict[str, Any]:
        """Plain data, as summary.json holds it."""
        return self.model_dump(mode="json", exclude_unset=True)


class AccuracyFigures(Result):
    """An error matrix, whose rows are map classes and columns reference classes, and what follows from it."""

    overall: float | None
    kappa: float | None
    classes: list[str] = []
    matrix: list[list[int]] = []
    producers: ByClass = {}
    users: ByClass = {}
    f1: ByClass = {}
    overall_by_split: list[float] = []
    overall_ci95: tuple[float, float] | None = None
    """The 95% interval of `overall`, over the fields that were tested."""


class WithheldAccuracy(AccuracyFigures):
    """Accuracy on withheld fields, and how they were withheld: the settings of [assessment]."""

    scheme: str
    test_share: float
    folds: int
    repeats: int
    block_size: float | None
    tested_pixels: int
    tested_fields: int
    too_small_to_assess: list[str]


class RuleAccuracy(AccuracyFigures):
    """A rule tree's accuracy on the labelled pixels of a reference."""

    class_kappa: ByClass = {}
    pixels: int = 0


class SelectorResult(Result):
    """A selector's subset, its curve of kappa against size, and every feature's importance, the best first."""

    selector: str
    features: list[str]
    sizes: list[int]
    kappas: list[float]
    importances: dict[str, float]
    accuracy: AccuracyFigures


class ClassifierResult(Result):
    """A classifier's accuracy. `histories` holds each seed's training error by phase, where it keeps one."""

    classifier: str
    accuracy: AccuracyFigures
    histories: list[dict[str, list[float]]] = []


class Assessed(Result):
    """The choice of features and the accuracy of each candidate. `overlap` lists who chose each feature."""

    accuracy: WithheldAccuracy
    features: list[str]
    selector: str | None
    classifier: str
    selectors: list[SelectorResult]
    overlap: dict[str, list[str]]
    classifiers: list[ClassifierResult]


class SampleCounts(Result):
    """Rows of the user's file. `by_class` counts "samples", "fields" and "pixels"."""

    read: int
    used: int
    rejected: int
    pixels: int = 0
    by_class: dict[str, dict[str, int]] = {}
    rejected_by_reason: dict[Text, int] = {}


class Suspect(Result):
    """A sample whose label looks wrong."""

    row: int
    sample_id: str
    label: str = Field(alias="class")
    looks_like: str
    probability: float


class Profile(Result):
    """The lower quartile, median and upper quartile of one layer in each period, by class."""

    name: str
    quartiles: dict[str, list[list[float]]]


class Smoothing(Result):
    """The levels of smoothing, and the minimum mapping unit in pixels."""

    strength: int
    minimum_pixels: int


class FeatureShift(Result):
    """How a feature over the region compares with a model's training table."""

    feature: str
    training_mean: float
    mean: float
    shift_in_deviations: float
    share_outside_training_range: float


class Origin(Result):
    """What a model was trained on, so that it is not applied to something else unawares."""

    season: int
    level: str
    engine: str
    simulated: bool
    near_chance: bool = False


class GridRecord(Result):
    """The map's grid. `transform` is the six numbers of an affine matrix."""

    crs: str | None
    transform: list[float]
    width: int
    height: int


class PeriodRecord(Result):
    """A window of days that gives one composite."""

    label: str
    start: date
    end: date


class SeriesRecord(Result):
    """One sensor's bands and periods."""

    sensor: str
    bands: list[str]
    periods: list[PeriodRecord]


class SceneRecord(Result):
    """A scene that was surveyed. `covered` and `clear` are shares of the region."""

    id: str
    date: date
    sensor: str
    level: str
    covered: float
    clear: float
    cloud_source: str
    used: bool


class ImageryRecord(Result):
    """The pixels behind a map. A photograph has only `engine` and `grid`."""

    engine: str
    grid: GridRecord
    season: int | None = None
    provisional: bool = False
    series: list[SeriesRecord] = []
    empty_periods: list[PeriodRecord] = []
    scenes: list[SceneRecord] = []


class MapLocation(Result):
    """Where a raster is: "local", "drive", "gcs" or "asset". `also` has the run's other exports."""

    destination: str
    file: str | None = None
    asset: str | None = None
    description: str | None = None
    state: str | None = None
    folder: str | None = None
    operation: str | None = None
    links: list[str] = []
    also: dict[str, "MapLocation"] = {}


class LikelyArea(Result):
    """Where a class's true hectares probably lie. It is a judgement from the fit, and not a sampling interval."""

    low_ha: float
    high_ha: float
    reason: Literal["confusion", "unsampled land", "few fields", "gaps"]
    """What widens the range most."""
    confused_with: str | None
    """The class of the map that it trades most land with."""
    weak: bool
    """Whether it is too uncertain to quote."""


class RegionFacts(Result):
    """How the model was fitted to the region, from so many unlabelled `pixels` of it."""

    pixels: int
    other_class: str
    """The class of the map that land unlike every sample is in."""
    other_share: float
    """The share of those pixels that are such land."""
    unshared_gaps: dict[str, float]
    """By period, the share of the region that lacks it beyond the samples' own share, where that is noticeable."""
    copies: int
    """How many copies of sample pixels were given the region's gaps."""
    weights: dict[str, float]
    """What each class's probability is multiplied by. Empty for a classifier that gives none."""


class AreaTable(Result):
    """The rows of areas.csv, how any estimate was made, and what must stand beside the figures."""

    classes: Rows
    estimate: dict[str, Any] | None = None
    likely: dict[str, LikelyArea] = {}
    notes: list[Text] = []


class Areas(Result):
    """Each class's code and area. Class areas + masked + unobserved = the region. None is an unknown pixel size."""

    classes: dict[str, int]
    region_ha: float | None
    masked_ha: float | None
    unobserved_ha: float | None
    areas: AreaTable


class Columns(Result):
    """The columns of a table that were taken as features, and why each other one was not."""

    taken: list[str]
    ignored: dict[str, Text]


class TableRead(Result):
    """What was read from a table of samples."""

    classes: dict[str, int]
    samples: SampleCounts
    columns: Columns
    features_offered: int


class Summary(Result):
    """What every command records: all that is needed to repeat it. `inputs` has each file's SHA-256."""

    COMMAND: ClassVar[str]

    format_version: int
    command: str
    title: str | None
    simulated: bool
    seed: int
    versions: dict[str, str]
    settings: dict[str, Any]
    inputs: dict[str, str]
    provisional: bool = False
    near_chance: bool = False
    colours: dict[str, str] = {}
    notes: list[Text] = []
    seconds: dict[str, float] = {}


AnySummary = TypeVar("AnySummary", bound=Summary)


class AreaSummary(Areas, Summary):
    """The result of `area`."""


class MapSummary(Areas, ImageryRecord, Summary):
    """What the commands that make a map have in common. `reused` names the stages that came from the cache."""

    accuracy: AccuracyFigures
    features: list[str]
    map: MapLocation
    eecu_hours: float | None = None
    """What Earth Engine billed for the job's batch tasks. It does not report the cost of other requests."""
    next_samples: Rows = []
    reused: list[str] = []


class Learning(Assessed):
    """What `run` learnt from the samples. `merged_into` gives each sampled class's name on the map."""

    suspects: list[Suspect]
    region_fit: RegionFacts | None = None
    merged_into: dict[str, str]
    merged_accuracy: AccuracyFigures | None = None
    importances: dict[str, float] = {}
    ensemble: dict[str, float] = {}


class RunSummary(Learning, MapSummary):
    """The result of `run`. `unfamiliar_ha` is the other land that was found, which unfamiliar.tif shows."""

    COMMAND = "run"

    accuracy: WithheldAccuracy
    smoothing: Smoothing
    samples: SampleCounts
    features_offered: int
    profile: Profile
    unfamiliar_ha: float | None = None


class PredictSummary(MapSummary):
    """The result of `predict`, whose accuracy is unknown."""

    COMMAND = "predict"

    classifier: str
    model: Origin
    smoothing: Smoothing
    shift: list[FeatureShift]
    unfamiliar_ha: float


class RuleTuning(Result):
    """How a rule tree was tuned. `changed` has each number's "from" and "to"."""

    optimiser: str
    block_pixels: int
    blocks: int
    withheld_blocks: int
    refitted: bool
    untuned: RuleAccuracy
    on_fitted_blocks: RuleAccuracy
    changed: dict[str, dict[str, float]]


class RulesSummary(MapSummary):
    """The result of `rules`. `image` has a photograph's "file" and "white"; `reference`, its "file" and "classes"."""

    COMMAND = "rules"

    accuracy: RuleAccuracy
    rules: str
    image: dict[str, Any] | None = None
    reference: dict[str, Any] | None = None
    tuning: RuleTuning | None = None


class SelectSummary(Assessed, TableRead, Summary):
    """The result of `select`."""


class CompareSummary(TableRead, Summary):
    """The result of `compare`. `accuracy` is the best classifier's, and `comparison` is comparison.csv."""

    seeds: list[int]
    scheme: str
    tested_rows: int
    tested_fields: int
    accuracy: AccuracyFigures
    comparison: Rows
    classifiers: list[ClassifierResult]


class SeasonsSummary(Summary):
    """The result of `seasons`: the rows of seasons.csv."""

    seasons: Rows
