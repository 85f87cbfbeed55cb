"""The dates of rasters with no product metadata, by the order of evidence."""

from collections.abc import Callable, Sequence
from datetime import date, datetime, time
from itertools import combinations
from pathlib import PurePosixPath

from features.errors import InputError
from features.grid import footprint
from features.scenes import embeddings, names
from features.scenes.evidence import Basis, strongest
from features.scenes.files import Header
from features.scenes.scene import UNDATED, Found
from features.scenes.settings import SceneSettings
from features.scenes.stack import Stack

DATE_TAGS = ("ACQUISITION_DATE", "DATE_ACQUIRED", "ACQUISITION_TIME", "SENSING_TIME", "PRODUCT_START_TIME",
             "DATATAKE_1_DATATAKE_SENSING_START", "NC_GLOBAL#TIME_COVERAGE_START", "DATETIME", "DATE")  # fmt: skip
# Neighbouring tiles overlap by less than this share of the smaller one.
TILE_OVERLAP = 0.1
SHORTEST_STEP_DAYS = 5


def _midnight(day: date | None) -> datetime | None:
    return datetime.combine(day, time()) if day else None


def _in_folders(path: PurePosixPath, read: Callable[[str], datetime | None]) -> datetime | None:
    folders = ("/".join(path.parts[start:-1]) for start in reversed(range(len(path.parts) - 1)))
    return next(filter(None, map(read, folders)), None)


def time_of(path: PurePosixPath, head: Header, settings: SceneSettings, label: str = "") -> tuple[Basis, datetime]:
    """The time of a raster of one date, and its evidence. `label` is what the names of its bands share."""
    tagged = names.time_in(label) or next(filter(None, (names.time_in(head.tags.get(k, "")) for k in DATE_TAGS)), None)
    named = names.time_in(path.name)
    # The name of a Sentinel-2 file has the time of the pass, which all its tiles share.
    is_same_day = tagged and named and named.date() == tagged.date()
    return strongest(
        (Basis.SETTING, _midnight(settings.date_of(str(path)))),
        (Basis.METADATA, named if is_same_day else tagged),
        (Basis.NAME, named),
        (Basis.FOLDER, None if settings.date else _in_folders(path, names.time_in)),
        otherwise=UNDATED,
    )


def _step_in_name(stack: Stack) -> datetime | None:
    """The start of a date's equal share of the span in its file's name, as in 2019-02-06_2020-02-01."""
    (which, count), ends = stack.position, names.days_in(stack.name.name)
    if len(ends) != 2 or (ends[1] - ends[0]).days < SHORTEST_STEP_DAYS * count:
        return None
    return _midnight((ends[0] + (ends[1] - ends[0]) * which / count).date())


def _time_in_stack(stack: Stack, settings: SceneSettings, asked: Sequence[date]) -> tuple[Basis, datetime]:
    """The time of one of the dates in a file. The days that the run `asked` for serve where nothing else does."""
    which, count = stack.position
    listed = settings.dates if isinstance(settings.dates, tuple) else ()
    own = names.time_in(stack.label) or names.month_in(stack.label)
    given = listed if len(listed) == count else asked if len(asked) == count and not (own or listed) else ()
    basis, when = strongest(
        (Basis.SETTING, _midnight(given[which]) if given else None),
        (Basis.METADATA, own),
        (Basis.NAME, None if listed else _step_in_name(stack)),
        otherwise=UNDATED,
    )
    if when == UNDATED:
        fault = f"scenes.dates lists {len(listed)}" if listed else "does not say which they are"
        raise InputError(
            f"{stack.name.name} holds {count} dates of {', '.join(stack.bands)}, and {fault}. List all {count} in the "
            "file's order, as in scenes.dates = [2022-03-12, 2022-04-21]."
        )
    return basis, when


def share_ground(one: Stack, other: Stack) -> bool:
    """Whether two rasters overlap by more than neighbouring tiles do."""
    a, b = footprint(one.header.grid), footprint(other.header.grid)
    return a.intersects(b) and a.intersection(b).area > TILE_OVERLAP * min(a.area, b.area)


def _date_by_months(stacks: list[Stack], found: Found) -> None:
    """Date composites by the months in their names. ortho_2022_01 may be a tile's number, so footprints decide."""
    for basis, read in (
        (Basis.NAME, lambda stack: names.month_in(stack.label) or names.month_in(stack.name.name)),
        (Basis.FOLDER, lambda stack: _in_folders(stack.name, names.month_in)),
    ):
        weaker = (Basis.ASSUMED, Basis.FOLDER) if basis == Basis.NAME else (Basis.ASSUMED,)
        monthly = [(month, stack) for stack in stacks if stack.date_basis in weaker and (month := read(stack))]
        if any(a[0] != b[0] and share_ground(a[1], b[1]) for a, b in combinations(monthly, 2)):
            for month, stack in monthly:
                stack.date_basis, stack.time = basis, month
            found.note(
                f"{len(monthly)} images are named by month, and each is dated the {names.MID_MONTH}th.",
                f"有 {len(monthly)} 幅影像按月份命名，日期均记为当月 {names.MID_MONTH} 日。",
            )
            return


def date_stacks(stacks: list[Stack], settings: SceneSettings, asked: Sequence[date], found: Found) -> None:
    """Give each stack its time, where anything tells it."""
    for stack in stacks:
        if stack.position[1] > 1:
            stack.date_basis, stack.time = _time_in_stack(stack, settings, asked)
        else:
            stack.date_basis, stack.time = time_of(stack.name, stack.header, settings, stack.label)
            if stack.date_basis in (Basis.FOLDER, Basis.ASSUMED) and embeddings.are_embedding(stack.bands):
                stack.date_basis, stack.time = embeddings.year_in(stack.name, settings)
    _date_by_months(stacks, found)
    if stepped := [stack for stack in stacks if stack.position[1] > 1 and stack.date_basis == Basis.NAME]:
        name, count = stepped[0].name.name, stepped[0].position[1]
        found.note(
            f"The {count} dates in {name} are taken as equal steps of the span in its name. If they are not, list "
            "them in scenes.dates.",
            f"{name} 中的 {count} 个时相按文件名中的起止日期等间隔推算；如有不符，请在 scenes.dates 中列出。",
        )
    days = {stack.time.date() for stack in stacks if stack.bands}
    # Beside undated images, scenes.date is theirs. Beside none, it corrects the only date that there is.
    if (given := _midnight(settings.date)) and len(days) == 1 and UNDATED.date() not in days:
        for stack in stacks:
            stack.date_basis, stack.time = Basis.SETTING, given
