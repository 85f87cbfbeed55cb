import zipfile

import openpyxl
import pandas as pd
import pyogrio
import pytest
from hypothesis import given
from hypothesis import strategies as st

from features.errors import InputError
from pipeline.csvfile import write_csv
from pipeline.inputs import files
from pipeline.inputs.numbers import to_numbers
from pipeline.inputs.settings import SampleFileSettings
from pipeline.inputs.tables import read_table
from tests.inputs.builders import workbook, write

CLEAN = "lon,lat,label\n118.25,32.1,小麦\n118.375,32.125,油菜\n118.5,32.2,winter fallow\n"
EXPECTED = {"lon": [118.25, 118.375, 118.5], "lat": [32.1, 32.125, 32.2], "label": ["小麦", "油菜", "winter fallow"]}
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
FORMS = {
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons with decimal commas": SEMICOLONS,
    "tabs with decimal commas": SEMICOLONS.replace(";", "\t"),
    "quoted decimal commas": "".join('"' + line.replace(";", '","') + '"\n' for line in SEMICOLONS.splitlines()),
    "full-width commas": CLEAN.replace(",", "，"),
    "sep line": "sep=;\n" + SEMICOLONS,
    "windows lines": CLEAN.replace("\n", "\r\n"),
    "old mac lines": CLEAN.replace("\n", "\r"),
    "title": "全椒县样本\n\n" + CLEAN,
    "padded title": "Survey,,\nMade by,the county,\n,,\n" + CLEAN,
    "title with commas": "Survey, spring 2018, Quanjiao\n" + CLEAN,
    "title with commas over semicolons": "Survey, spring, 2018\n" + SEMICOLONS,
    "empty rows": CLEAN.replace("\n", "\n,,\n\n"),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "spaces": CLEAN.replace(",", " , "),
    "repeated header": CLEAN.replace("118.5,", "lon,lat,label\n118.5,"),
}


def places(table):
    """The table's columns as lists, with its coordinates read as numbers."""
    return table.assign(**{name: to_numbers(table[name], "a")[0] for name in ("lon", "lat")}).to_dict("list")


@pytest.mark.parametrize("form", FORMS)
def test_each_way_of_saving_gives_the_same_table(tmp_path, form):
    assert places(read_table(write(tmp_path / "a.csv", FORMS[form]))) == EXPECTED


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gbk", "utf-16", "utf-16-le", "utf-16-be"])
def test_encodings_need_no_setting(tmp_path, encoding):
    assert places(read_table(write(tmp_path / "a.csv", CLEAN, encoding))) == EXPECTED


@pytest.mark.parametrize(
    ("encoding", "label"),
    [("gbk", word) for word in ["麦", "茶园", "冬闲田", "A区小麦"]]
    + [("cp1252", word) for word in ["Blé", "été", "Süßkartoffel", "plantação", "Ölrettich"]]
    + [("utf-8", word) for word in ["été", "麦", "пшеница", "ข้าว", "قمح", "밀"]],
)
def test_a_file_of_one_row_is_decoded(tmp_path, encoding, label):
    table = read_table(write(tmp_path / "a.csv", f"lon,lat,label\r\n118.2,32.1,{label}\r\n", encoding))
    assert table["label"].tolist() == [label]


@pytest.mark.parametrize(
    ("encoding", "labels"),
    [(encoding, ["小麦", "油菜", "居民地", "黄栗樹堽", "water"]) for encoding in ("gbk", "utf-8", "utf-16")]
    + [("utf-8", ["lúa", "ngô"]), ("utf-8", ["Maïs", "Colza"]), ("cp1252", ["Maïs", "Colza"])]
    + [("cp1252", labels) for labels in (["Råg", "Höstraps"], ["Grünland", "Mais"], ["Maíz", "Algodón"])],
)
@pytest.mark.parametrize("repeats", [15, 400])
def test_a_survey_is_decoded(tmp_path, encoding, labels, repeats):
    rows = [f"{118 + at / 997:.5f},{32 + at / 991:.5f},{label}\r\n" for at, label in enumerate(labels * repeats)]
    table = read_table(write(tmp_path / "a.csv", "lon,lat,label\r\n" + "".join(rows), encoding))
    assert table["label"].tolist() == labels * repeats


@pytest.mark.parametrize("labels", [["blé", "été"], ["cà phê"], ["Ⅰ类"], ["Maïs"], ["рожь"]])
def test_utf_8_is_read_right_however_short(tmp_path, labels):
    path = write(tmp_path / "a.csv", "x,label\n" + "".join(f"1,{label}\n" for label in labels), "utf-8")
    assert read_table(path)["label"].tolist() == labels


def test_one_chinese_word_deep_in_a_long_file(tmp_path):
    text = "x,label\n" + "1,wheat\n" * 3000 + "2,油菜\n" + "1,wheat\n" * 700
    assert set(read_table(write(tmp_path / "a.csv", text, "gbk"))["label"]) == {"wheat", "油菜"}


def test_the_config_overrules_the_encoding(tmp_path):
    path = write(tmp_path / "a.csv", "x,label\n1,рожь\n", "cp1251")
    assert read_table(path, SampleFileSettings(encoding="cp1251"))["label"].tolist() == ["рожь"]
    with pytest.raises(InputError, match="not utf-8 text"):
        read_table(path, SampleFileSettings(encoding="utf-8"))
    with pytest.raises(ValueError, match="not a text encoding"):
        SampleFileSettings(encoding="chinese-ish")


def test_rows_are_numbered_as_a_spreadsheet_shows_them(tmp_path):
    path = write(tmp_path / "a.csv", 'Title\n\nx,note\n1,"two\nlines"\n\n2,b\n')
    assert read_table(path).index.tolist() == [4, 6]
    rows = [[], [None, "Title"], [None, "x", "note"], [None, 1, "a"], [], [None, 2, "b"]]
    table = read_table(workbook(tmp_path / "a.xlsx", data=rows))
    assert table.to_dict() == {"x": {4: "1", 6: "2"}, "note": {4: "a", 6: "b"}}


def test_sheets(tmp_path):
    rows = [["x", "y", "label"], [1, 2, "a"]]
    notes = [["Read me"], ["Surveyed in spring"]]
    assert read_table(workbook(tmp_path / "a.xlsx", notes=notes, empty=[], data=rows))["label"].tolist() == ["a"]
    two = workbook(tmp_path / "b.xlsx", spring=rows, autumn=[rows[0], [3, 4, "b"]])
    with pytest.raises(InputError, match=r"sample_file\.sheet to one of: spring, autumn"):
        read_table(two)
    for sheet in ("Autumn", 2):
        assert read_table(two, SampleFileSettings(sheet=sheet))["label"].tolist() == ["b"]
    with pytest.raises(InputError, match='no sheet "winter"'):
        read_table(two, SampleFileSettings(sheet="winter"))


def test_merged_cells_belong_to_each_of_their_rows(tmp_path):
    rows = [["类别", "坐标"], [None, "经度", "纬度"], ["小麦", 118.1, 32.1], [None, 118.2, 32.2], ["油菜", 118.3, 32.3]]
    book = openpyxl.load_workbook(workbook(tmp_path / "a.xlsx", data=rows))
    for cells in ("A1:A2", "B1:C1", "A3:A4"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "a.xlsx")
    table = read_table(tmp_path / "a.xlsx")
    assert table.columns.tolist() == ["类别", "经度", "纬度"]
    assert table["类别"].tolist() == ["小麦", "小麦", "油菜"]


def test_an_opendocument_workbook(tmp_path):
    pyogrio.write_dataframe(pd.DataFrame(EXPECTED), tmp_path / "a.ods", driver="ODS")
    assert places(read_table(tmp_path / "a.ods")) == EXPECTED


def test_a_stray_cell_in_the_far_corner_of_a_sheet(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "x", " "
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="up to XFD1048576"):
        read_table(tmp_path / "a.xlsx")


def test_tables_without_a_header_or_with_numbers_for_names(tmp_path):
    table = read_table(write(tmp_path / "a.trn", " 92  115 3\n84 102\t7\n"))
    assert table.to_dict("list") == {"column_1": ["92", "84"], "column_2": ["115", "102"], "column_3": ["3", "7"]}
    assert len(read_table(write(tmp_path / "b.csv", "1,2,wheat\n3,4,rape\n5,6,wheat\n"))) == 3
    assert read_table(write(tmp_path / "c.csv", "class,450,550\n1,0.1,0.2\n2,0.3,0.4\n")).columns[1] == "450"


@pytest.mark.parametrize("first", ["a,NA,NA", "a,,", "a,here,there", "name,deg,deg", "crop,1,2"])
def test_an_odd_first_row_is_not_taken_for_the_header(tmp_path, first):
    table = read_table(write(tmp_path / "a.csv", f"Survey\nlabel,lon,lat\n{first}\nb,1,2\nb,3,4\nb,5,6\n"))
    assert (table.columns.tolist(), len(table)) == (["label", "lon", "lat"], 4)


def test_codes_stay_text(tmp_path):
    table = read_table(write(tmp_path / "a.csv", "a,b,c\n007,NA,12345678901234567\n012,NA,12345678901234568\n"))
    assert table.loc[2].tolist() == ["007", "NA", "12345678901234567"]


@given(st.lists(st.text("=+-@a1,;\"小'", min_size=1).filter(lambda text: text[0] != "'"), min_size=1, max_size=6))
def test_our_own_csv_reads_back(tmp_path, texts):
    write_csv(pd.DataFrame({"=n": range(len(texts)), "label": texts}), tmp_path / "a.csv")
    table = read_table(tmp_path / "a.csv")
    assert (table.columns.tolist(), table["label"].tolist()) == (["=n", "label"], texts)


def numbers_of(tmp_path, text, **settings):
    table = read_table(write(tmp_path / "a.csv", text, "utf-8-sig"), SampleFileSettings(**settings))
    return to_numbers(table["a"], "a.csv")[0].tolist()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('a,b\n"1,234",x\n"2,345.5",y\n', [1234, 2345.5]),
        ('a,b\n"1,234",0.5\n987,0.25\n', [1234, 987]),
        ("a;b\n1,234;x\n2,345;y\n", [1.234, 2.345]),
        ("a;b\n1.234;x\n2.345,5;y\n", [1234, 2345.5]),
        ("a;b\n1.234;x\n2.345;y\n", [1.234, 2.345]),
        ("a;b\n1\u00a0234,5;x\n−２;y\n", [1234.5, -2]),
    ],
)
def test_decimal_marks_and_thousands(tmp_path, text, expected):
    assert numbers_of(tmp_path, text) == expected


@pytest.mark.parametrize(("text", "thousands"), [('a,b\n"1,234",x\n5,y\n', "."), ("a;b\n1.234;0,5\n5;1\n", ",")])
def test_an_ambiguous_number_is_not_guessed(tmp_path, text, thousands):
    with pytest.raises(InputError, match=r'Row 2 of a.csv has "1.234".*sample_file.decimal'):
        numbers_of(tmp_path, text)
    assert numbers_of(tmp_path, text, decimal=thousands) == [1234, 5]
    assert numbers_of(tmp_path, text, decimal=".,".replace(thousands, "")) == [1.234, 5]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"\n,,\n", "no rows"),
        (b"lon,lat,label\n", "no rows below"),
        (b'x,y,label\n1,2,"wheat\n3,4,rape\n', "Row 2 .* quotation mark"),
        (b"x,y,label\n1,2,a\n1,2,b\n3,5,4,5,rape\n", "Row 4 .* 5 cells"),
        (b"PK\x03\x04 cut short", "damaged"),
        (b"\xd0\xcf\x11\xe0 cut short", "not a readable workbook"),
        (b"PAR1 cut short", "damaged Parquet"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\x01", "not (a )?text"),
    ],
)
def test_bad_files_get_a_message(tmp_path, content, message):
    (tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / "a.csv")


def test_a_missing_file_and_a_folder(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        read_table(tmp_path / "a.csv")
    with pytest.raises(InputError, match="is a folder"):
        read_table(tmp_path)


@given(st.text('ab1.,;"\t \n-°', min_size=1, max_size=40))
def test_any_text_gives_a_table_or_a_message(tmp_path, text):
    try:
        assert len(read_table(write(tmp_path / "a.csv", text))) > 0
    except InputError as error:
        assert "a.csv" in str(error)


def test_limits(tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"columns in wide\.csv, and the limit"):
        read_table(write(tmp_path / "wide.csv", "1," * 20_000))
    monkeypatch.setattr(files, "MAX_SAMPLES", 2)
    pd.DataFrame({"a": range(3)}).to_parquet(tmp_path / "a.parquet")
    for path in (write(tmp_path / "a.csv", CLEAN), tmp_path / "a.parquet"):
        with pytest.raises(InputError, match="the limit is 2"):
            read_table(path)
    monkeypatch.setattr(files, "MAX_TABLE_BYTES", 10_000)
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 100_000)
    with pytest.raises(InputError, match="once unpacked"):
        read_table(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match=r"bytes in big\.csv"):
        read_table(write(tmp_path / "big.csv", CLEAN * 200))
