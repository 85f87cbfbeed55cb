import ee
import numpy as np
import pytest
from sklearn.neighbors import NearestCentroid
from sklearn.svm import SVC

from tests.standin.helpers import CRS, TRANSFORM, box, point, row

pytestmark = [pytest.mark.earthengine, pytest.mark.usefixtures("server")]


def properties(collection):
    return [feature["properties"] for feature in collection.getInfo()["features"]]


def points(*cols):
    return ee.FeatureCollection([ee.Feature(point(col, 0), {"id": col}) for col in cols])


def test_sampling_drops_masked_points(upload):
    image = upload(a=np.ma.masked_equal([1, 0, 3], 0), b=[0.5, 1.5, 2.5])
    sampled = image.sampleRegions(points(2, 1, 0, 9), geometries=True)
    assert properties(sampled) == [{"id": 2, "a": 3, "b": 2.5}, {"id": 0, "a": 1, "b": 0.5}]
    assert sampled.aggregate_array("system:index").getInfo() == ["0_0", "2_0"]
    centre = sampled.first().geometry().transform(CRS, 0.01).coordinates().getInfo()
    assert centre == pytest.approx([603025, 3548395], abs=1e-3)
    assert properties(image.reduceRegions(points(1), ee.Reducer.first())) == [{"id": 1, "a": None, "b": 1.5}]


def test_a_polygon_gives_the_pixels_whose_centre_it_holds(upload):
    image, shape = upload(a=[1, 2, 4, 8]), ee.FeatureCollection(box(0.6, 0, 3.4, 1))
    assert image.sampleRegions(shape).aggregate_array("a").getInfo() == [2, 4]
    assert image.sample(shape.geometry()).aggregate_array("a").getInfo() == [2, 4]
    assert properties(image.reduceRegions(shape, ee.Reducer.minMax())) == [{"min": 2, "max": 4}]


def test_stratified_sample(upload):
    drawn = upload(k=np.uint8([0] * 9 + [1])).stratifiedSample(3)
    assert drawn.aggregate_histogram("k").getInfo() == {"0": 3, "1": 1}


def test_weighted_and_unweighted_pixels(upload):
    image, shape = upload(a=[1, 10, 100], k=np.uint8([1, 1, 2])), box(0.25, 0, 2.25, 1)

    def reduced(bands, reducer):
        return image.select(bands).reduceRegion(reducer, shape).getInfo()

    assert reduced("a", ee.Reducer.sum()) == {"a": 35.75}
    assert reduced("a", ee.Reducer.sum().unweighted()) == {"a": 11}
    assert reduced("a", ee.Reducer.mean().combine(ee.Reducer.count(), "", True)) == {"a_mean": 17.875, "a_count": 2}
    assert reduced("k", ee.Reducer.frequencyHistogram()) == {"k": {"1": 1.75, "2": 0.25}}
    assert reduced(["a", "k"], ee.Reducer.sum().group(1, "k")) == {
        "groups": [{"k": 1, "sum": 10.75}, {"k": 2, "sum": 25}]
    }
    assert reduced(["a", "k"], ee.Reducer.sum().unweighted().group(1)) == {"groups": [{"group": 1, "sum": 11}]}
    assert image.reduceRegion(ee.Reducer.mean(), box(7, 7, 8, 8)).getInfo() == {"a": None, "k": None}


def test_max_pixels():
    with pytest.raises(ee.EEException, match="Too many pixels in the region"):
        ee.Image(1).reduceRegion(ee.Reducer.sum(), box(0, 0, 4000, 4000), crs=CRS, crsTransform=TRANSFORM).getInfo()


def test_large_tables_are_paged(upload, server):
    table = upload(a=np.arange(5100).reshape(51, 100)).sample()
    with pytest.raises(ee.EEException, match="over 5000 elements"):
        table.getInfo()
    frame = ee.data.computeFeatures({"expression": table, "fileFormat": "PANDAS_DATAFRAME"})
    assert frame["a"].tolist() == list(range(5100))
    assert server.count("table:computeFeatures") == 6


def test_requests_are_limited_to_ten_megabytes():
    with pytest.raises(ee.EEException, match="payload size exceeds the limit: 10485760"):
        ee.String("x" * 10_500_000).length().getInfo()


def test_mapped_functions_nest_and_branches_are_lazy():
    nested = ee.List([1, 2]).map(lambda a: ee.List([10, 20]).map(lambda b: ee.Number(a).multiply(b).add(a)))
    assert nested.getInfo() == [[11, 21], [22, 42]]
    assert ee.Algorithms.If(ee.Number(0), ee.List([]).get(3), "no").getInfo() == "no"


def test_filters_and_order():
    table = points(3, 1, 2, 5)

    def ids(collection):
        return collection.aggregate_array("id").getInfo()

    assert ids(table.filter(ee.Filter.inList("id", [1, 5]))) == [1, 5]
    assert ids(table.filter(ee.Filter.Or(ee.Filter.gte("id", 5), ee.Filter.eq("id", 3)))) == [3, 5]
    assert ids(table.filterBounds(box(1, 0, 3, 1))) == [1, 2]
    assert ids(table.sort("id", False).limit(2)) == [5, 3]
    assert ids(ee.FeatureCollection([table.limit(1), points(7)]).flatten().merge(points(8))) == [3, 7, 8]
    assert table.reduceColumns(ee.Reducer.toList(2), ["id", "id"]).get("list").getInfo()[0] == [3, 3]


def test_dates():
    assert ee.Date("2020-01-31").advance(1, "month").format("YYYY-MM-dd").getInfo() == "2020-02-29"
    assert ee.Date("1970-01-02").millis().getInfo() == 86_400_000


def test_a_buffer_is_in_metres():
    assert ee.Feature(point(0, 0)).buffer(100).area().getInfo() == pytest.approx(np.pi * 100**2, rel=0.01)


def test_geodesic_edges_bow_towards_the_pole():
    corners, above = [0, 40, 40, 50], ee.Geometry.Point([20, 51])
    assert ee.Geometry.Rectangle(corners).contains(above).getInfo()
    assert not ee.Geometry.Rectangle(corners, None, False).contains(above).getInfo()


@pytest.fixture
def training():
    random = np.random.default_rng(0)
    y = np.arange(90) % 3
    x = random.normal(size=(90, 2)) + np.array([[0, 0], [3, 0], [0, 3]])[y]
    rows = [ee.Feature(None, {"a": a, "b": b, "k": k}) for (a, b), k in zip(x.tolist(), y.tolist(), strict=True)]
    return x, y, ee.FeatureCollection(rows)


@pytest.mark.parametrize(("name", "peer"), [("minimumDistance", NearestCentroid()), ("libsvm", SVC(kernel="linear"))])
def test_classifiers_match_scikit_learn(upload, training, name, peer):
    x, y, table = training
    classifier, expected = (
        getattr(ee.Classifier, name)().train(table, "k", ["a", "b"]),
        peer.fit(x, y).predict(x).tolist(),
    )
    assert table.classify(classifier).aggregate_array("classification").getInfo() == expected
    assert row(upload(b=x[:, 1], a=x[:, 0]).classify(classifier), 91) == [*expected, None]


@pytest.mark.parametrize("build", [lambda: ee.Classifier.smileRandomForest(20), lambda: ee.Classifier.libsvm()])
def test_probabilities(upload, training, build):
    x, y, table = training
    classifier = build().setOutputMode("MULTIPROBABILITY").train(table, "k", ["a", "b"])
    shares = np.array(table.classify(classifier, "p").aggregate_array("p").getInfo())
    np.testing.assert_allclose(shares.sum(1), 1, rtol=1e-6)
    assert (shares.argmax(1) == y).mean() > 0.85
    assert row(upload(a=x[:, 0], b=x[:, 1]).classify(classifier).arrayGet([2]), 90) == shares[:, 2].tolist()


def test_probabilities_follow_the_order_of_first_sight(training):
    table, forest = training[2], ee.Classifier.smileRandomForest(10)
    trained = forest.setOutputMode("MULTIPROBABILITY").train(table.sort("k", False), "k", ["a", "b"])
    shares = np.array(table.classify(trained, "p").aggregate_array("p").getInfo())
    assert (shares.argmax(1) == 2 - training[1]).mean() > 0.85
    with pytest.raises(ee.EEException, match="must be set before the classifier is trained"):
        table.classify(forest.train(table, "k", ["a"]).setOutputMode("MULTIPROBABILITY")).size().getInfo()


def test_training_is_strict(training):
    table, forest = training[2], ee.Classifier.smileRandomForest(2)
    for rows, inputs, message in [
        (table.filter(ee.Filter.neq("k", 1)), ["a"], "consecutive integers"),
        (table.filter(ee.Filter.eq("k", 0)), ["a"], "Only one class"),
        (table, ["c"], "Property 'c' of feature '0' is missing"),
    ]:
        with pytest.raises(ee.EEException, match=message):
            table.classify(forest.train(rows, "k", inputs)).size().getInfo()


def test_written_trees(upload):
    tree = "1) root 9 9 9\n2) a<=1 9 9 5 *\n3) a>1 9 9 9\n  6) a<3 9 9 6 *\n  7) a>=3 9 9 7 *"
    stump, image = "1) root 9 9 9\n2) a<2.5 9 9 7 *\n3) a>=2.5 9 9 5 *", upload(a=[1, 2, 3])
    assert row(image.classify(ee.Classifier.decisionTree(tree)), 3) == [5, 6, 7]
    assert row(image.classify(ee.Classifier.decisionTreeEnsemble([stump, tree, stump])), 3) == [7, 7, 5]
