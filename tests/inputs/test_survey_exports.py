"""Tables as ODK, KoboToolbox and other survey apps export them."""

import numpy as np
import pandas as pd
import pytest
import shapely

from features.errors import InputError
from pipeline.inputs.coordinates import has_places
from pipeline.inputs.samples import read_samples
from pipeline.inputs.settings import SampleFileSettings
from pipeline.inputs.tables import read_table

# Both are under 90, so the numbers do not show which is the latitude.
LON, LAT = np.array([36.81234, 36.82345, 36.83456]), np.array([-1.21234, -1.22345, -1.23456])
POINTS = shapely.points(LON, LAT)
FIELDS = shapely.box(LON - 0.001, LAT - 0.001, LON + 0.001, LAT + 0.001)


def odk(geometries, form="{y:.6f} {x:.6f} 1650.0 4.5", joint=";", end=None):
    return [joint.join(form.format(x=x, y=y) for x, y in shapely.get_coordinates(one)[:end]) for one in geometries]


def kobo(question, east=0.0):
    parts = {"latitude": LAT, "longitude": LON + east, "altitude": 1650.0, "precision": 4.5}
    return {question: odk(shapely.points(LON + east, LAT))} | {f"_{question}_{k}": v for k, v in parts.items()}


def saved(tmp_path, columns, sep=","):
    pd.DataFrame({"crop": ["maize", "beans", "tea"], **columns}).to_csv(tmp_path / "a.csv", index=False, sep=sep)
    return tmp_path / "a.csv"


def gives(path, expected, **settings):
    found = read_samples(path, "crop", SampleFileSettings(**settings)).table.geometry.to_numpy()
    return shapely.equals_exact(shapely.normalize(found), shapely.normalize(expected), 1e-6).all()


EXPORTS = {
    "Kobo": (kobo("Record the plot"), POINTS),
    "Kobo with the form's own geopoint": (kobo("start-geopoint", east=0.05) | kobo("plot"), POINTS),
    "ODK Central": ({"visit-gps-Latitude": LAT, "visit-gps-Longitude": LON, "visit-gps-Accuracy": 4.5}, POINTS),
    "ODK Aggregate": ({"plot:Latitude": LAT, "plot:Longitude": LON}, POINTS),
    "Survey Solutions": ({"plot__Latitude": LAT, "plot__Longitude": LON}, POINTS),
    "SurveyCTO": ({"plotlatitude": LAT, "plotlongitude": LON}, POINTS),
    "Epicollect": ({"lat_2_Plot": LAT, "long_2_Plot": LON}, POINTS),
    "Chinese": ({"样点经度": LON, "样点纬度": LAT}, POINTS),
    "a geopoint alone": ({"where": odk(POINTS)}, POINTS),
    "an ODK entity": ({"geometry": odk(FIELDS)}, FIELDS),
    "Google Maps": ({"place": odk(POINTS, "{y}, {x}")}, POINTS),
    "longitude first by its header": ({"lng,lat": odk(POINTS, "{x},{y}")}, POINTS),
    "a geoshape": ({"outline": odk(FIELDS, joint="; ")}, FIELDS),
    "a geoshape with a final semicolon": ({"outline": [f"{cell};" for cell in odk(FIELDS)]}, FIELDS),
    "a geoshape and a point at the farm": (kobo("farm", east=0.05) | {"outline": odk(FIELDS)}, FIELDS),
    "some fields walked": (kobo("plot") | {"outline": ["", *odk(FIELDS[1:])]}, [POINTS[0], *FIELDS[1:]]),
    "either question": ({"a": [*odk(POINTS[:2]), ""], "b": ["", "", *odk(POINTS[2:])]}, POINTS),
    "lon and lat beside a county's WKT": ({"lon": LON, "lat": LAT, "county": shapely.to_wkt(FIELDS[0])}, POINTS),
    "WKT under any name": ({"plot_shape": shapely.to_wkt(FIELDS)}, FIELDS),
}


@pytest.mark.parametrize("export", EXPORTS)
def test_exports(tmp_path, export):
    columns, expected = EXPORTS[export]
    for sep in ",;":
        assert gives(path := saved(tmp_path, columns, sep), expected)
    assert has_places(read_table(path))


def test_a_longitude_over_90_shows_the_order(tmp_path):
    points = shapely.points(LON + 80, LAT)
    for form in ("{x:.6f},{y:.6f}", "{y:.6f},{x:.6f}"):
        assert gives(saved(tmp_path, {"位置": odk(points, form)}), points)


def test_a_geotrace_is_a_field_if_it_goes_around(tmp_path):
    walks = shapely.segmentize(FIELDS, 0.0005)
    traces = [*odk(walks[:1], end=-1), *odk(walks[1:2], end=8), "-1.23456 36.83456 0 0;cut"]
    samples = read_samples(saved(tmp_path, {"walk": traces}))
    assert shapely.area(samples.table.geometry.to_numpy()) == pytest.approx([4e-6], rel=0.01)
    assert ["a line" in reason.en for reason in samples.rejected["reason"]] == [True, False]


def test_two_questions_with_different_places_need_a_choice(tmp_path):
    path = saved(tmp_path, kobo("home", east=0.05) | kobo("plot"))
    with pytest.raises(InputError, match=r"different places in _home_longitude.*sample_file\.x.*sample_file\.geometry"):
        read_samples(path)
    assert gives(path, POINTS, geometry="plot")
    assert gives(path, POINTS, x="_plot_longitude", y="_plot_latitude")


def test_lists_of_choices_are_not_places(tmp_path):
    path = saved(tmp_path, {"pests": ["1 3", "2 4 5", "1 2"], "size": ["1.5 2.25"] * 3})
    assert not has_places(read_table(path))
    with pytest.raises(InputError, match="no columns of coordinates"):
        read_samples(path)
