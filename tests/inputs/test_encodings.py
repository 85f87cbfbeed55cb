"""Class names in the code pages that Windows saves, in small files that declare none."""

import random

import geopandas as gpd
import pytest
import shapely

from features.errors import InputError
from pipeline.config.loading import load_config
from pipeline.inputs.layers import read_layer
from pipeline.inputs.tables import read_table
from tests.inputs.builders import kml, placemark, write

CLASSES = [
    ("gbk", "小麦 油菜 水稻 玉米 林地 水体 居民地 道路 裸地 冬闲田 茶园 果园 大棚 其他"),
    ("cp950", "小麥 水稻 甘藷 茶園 果園 鳳梨 香蕉 休耕 水體 建物 落花生 檳榔"),
    ("cp932", "小麦 水稲 大豆 そば てんさい ばれいしょ 牧草 トウモロコシ 森林 市街地 キャベツ ソルガム"),
    ("cp949", "벼 밀 보리 콩 옥수수 감자 고구마 배추 마늘 인삼 과수원 산림"),
    ("cp1250", "pszenica żyto jęczmień rzepak łąka pszenżyto ugór słonecznik"),
    ("cp1250", "pšenice žito ječmen řepka kukuřice vojtěška slunečnice mák úhor"),
    ("cp1250", "búza árpa kukorica napraforgó szőlő erdő legelő gyümölcsös"),
    ("cp1251", "пшеница рожь ячмень рапс кукуруза подсолнечник соя лес"),
    ("cp1252", "blé maïs orge forêt pâturage jachère bâti légumes"),
    ("cp1252", "Weizen Zuckerrübe Grünland Gewässer Gemüse Hülsenfrüchte Straße Öllein"),
    ("cp1252", "trigo maíz algodón caña viñedo café plátano cítricos"),
    ("cp1252", "soja algodão feijão cana-de-açúcar café água maçã pastagem"),
    ("cp1253", "σιτάρι βαμβάκι ελιά αμπέλι δάσος νερό"),
    ("cp1256", "قمح شعير ذرة قطن أرز ماء"),
    ("cp874", "ข้าว อ้อย ข้าวโพด ยางพารา ป่า น้ำ"),
]


@pytest.mark.parametrize(("encoding", "words"), CLASSES, ids=[encoding for encoding, _ in CLASSES])
def test_small_surveys(tmp_path, encoding, words):
    draw = random.Random(0)
    for _ in range(8):
        labels = draw.sample(words.split(), 5) * draw.choice([1, 4, 60])
        rows = "".join(f"{118 + draw.random():.5f},{32 + draw.random():.5f},{label}\r\n" for label in labels)
        assert read_table(write(tmp_path / "a.csv", f"lon,lat,label\r\n{rows}", encoding))["label"].tolist() == labels


@pytest.mark.parametrize(("encoding", "words"), CLASSES[:5], ids=[encoding for encoding, _ in CLASSES[:5]])
def test_shapefiles_kml_and_configs(tmp_path, encoding, words):
    labels = words.split()
    frame = gpd.GeoDataFrame({"label": labels}, geometry=[shapely.Point(118, 32)] * len(labels), crs=4326)
    frame.to_file(tmp_path / "a.shp", encoding=encoding)
    (tmp_path / "a.cpg").unlink()
    write(tmp_path / "a.kml", kml("".join(placemark(118, 32, label) for label in labels)), encoding)
    for name in ("a.shp", "a.kml"):
        assert read_layer(tmp_path / name)["label"].tolist() == labels
    config = write(tmp_path / "a.toml", f"title = 'a\\b'\n[classes]\nkeep = {labels}", encoding)
    assert (load_config(config).title, load_config(config).classes.keep) == ("a\\b", labels)


def test_a_file_that_changes_its_encoding_far_down_is_refused(tmp_path):
    path = tmp_path / "a.csv"
    path.write_bytes(("x,label\n" + "1,小麦\n" * 11_000).encode() + "2,油菜\n".encode("gbk"))
    with pytest.raises(InputError, match="not utf-8 text throughout"):
        read_table(path)
