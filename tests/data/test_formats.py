"""The same panel, saved in many ways, is the same panel."""

import gzip
import re
import zipfile
from pathlib import Path

import pandas as pd
import polars as pl
import pyreadstat
import pytest
import xlsxwriter
from data.made_up import assert_same_panel, honest_panel, load, saved

from cavb.data.io import cells, limits
from cavb.data.io.tables import text
from cavb.errors import DataError, SettingsError

FRAME = honest_panel()
CSV = FRAME.write_csv()
HEADER, BODY = CSV.split("\n", 1)


@pytest.fixture(scope="module")
def clean():
    return load(FRAME).panel


def dated(spelling, first_of_month=False):
    dates = pl.col("date").dt.month_start() if first_of_month else pl.col("date")
    return FRAME.with_columns(dates.dt.strftime(spelling)).write_csv()


SPELLINGS = ["%Y%m%d", "%Y%m", "%Y-%m", "%Y/%m/%d", "%d/%m/%Y", "%-m/%-d/%Y", "%d.%m.%Y", "%m/%Y"]
SPELLINGS += ["%d%b%Y", "%d %B %Y", "%b %d, %Y", "%b-%Y", "%Ym%-m", "%Y-%m-%d 23:00:00-05:00"]
TEXTS = {
    "plain": CSV,
    "semicolons and decimal commas": CSV.replace(",", ";").replace(".", ","),
    "quoted decimal commas": FRAME.write_csv(quote_style="always").replace(".", ","),
    "tabs": CSV.replace(",", "\t"),
    "upper-case header": f"{HEADER.upper()}\n{BODY}",
    "byte-order mark": "\ufeff" + CSV,
    "Windows line ends": CSV.replace("\n", "\r\n"),
    "old Mac line ends": CSV.replace("\n", "\r"),
    "empty rows": CSV.replace("\n", "\n\n  \n,,,,\n", 3) + "\n\n",
    "title": f"Monthly stocks, all of them; exported\n\n{CSV}",
    "padded title": f"Monthly stocks,,,,\n{CSV}",
    "spaces": CSV.replace(",", " , "),
    "trailing separator": CSV.replace("\n", ",\n"),
    "row numbers": FRAME.to_pandas().to_csv(),
    "ids as floats": FRAME.with_columns(pl.col("id").cast(float)).write_csv(),
    "typographic minus": CSV.replace(",-", ",−"),
    "quoted names": FRAME.with_columns(name=pl.lit('É, "x"\ny')).write_csv(),
    "first of the month, day first": dated("%d/%m/%Y", first_of_month=True),
    "first of the month, month first": dated("%m/%d/%Y", first_of_month=True),
    **{spelling: dated(spelling) for spelling in SPELLINGS},
}


@pytest.mark.parametrize("content", TEXTS.values(), ids=TEXTS)
def test_text_as_people_save_it(content, clean, tmp_path):
    loaded = load(saved(tmp_path, content))
    assert_same_panel(loaded.panel, clean)
    assert loaded.id_type == pl.Int64


@pytest.mark.parametrize("kind", ["plain", "quoted names", "empty rows"])
def test_blocks_join_up(kind, clean, tmp_path, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", 301)
    assert_same_panel(load(saved(tmp_path, TEXTS[kind])).panel, clean)


def zipped(path, write):
    inner = path.with_suffix("")
    write(inner)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(inner, f"export/{inner.name}")
        archive.writestr(f"__MACOSX/._{inner.name}", "junk")


def with_title(path):
    with xlsxwriter.Workbook(path) as workbook:
        workbook.add_worksheet("About").write("A1", "Made up")
        sheet = workbook.add_worksheet("Data")
        sheet.write("A1", "Monthly stocks")
        FRAME.write_excel(workbook, sheet, position="B3")


def stata(path, unit):
    frame = FRAME.to_pandas().astype({"date": "datetime64[ns]"})
    frame.to_stata(path, write_index=False, convert_dates={"date": unit})


def periods():
    return FRAME.to_pandas().assign(date=lambda frame: frame["date"].dt.to_period("M"))


WRITERS = {
    "panel.PARQUET": FRAME.write_parquet,
    "narrow.parquet": FRAME.cast({pl.Float64: pl.Float32}).write_parquet,
    "periods.parquet": lambda path: periods().set_index(["date", "id"]).to_parquet(path),
    "india.parquet": lambda path: (
        FRAME.to_pandas().set_index("date").tz_localize("+05:30").to_parquet(path)
    ),
    "panel [1] *.feather": FRAME.write_ipc,
    "panel.xlsx": FRAME.write_excel,
    "titled.xlsx": with_title,
    "days.dta": lambda path: stata(path, "td"),
    "months.dta": lambda path: stata(path, "tm"),
    "clock.dta": lambda path: stata(path, "tc"),
    "panel.xpt": lambda path: pyreadstat.write_xport(FRAME, path),
    "panel.tsv.gz": lambda path: path.write_bytes(gzip.compress(TEXTS["tabs"].encode())),
    "panel.csv.zip": lambda path: zipped(path, FRAME.write_csv),
    "panel.dta.zip": lambda path: zipped(path, lambda inner: stata(inner, "td")),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format(name, clean, tmp_path):
    WRITERS[name](tmp_path / name)
    loaded = load(tmp_path / name)
    assert_same_panel(loaded.panel, clean)
    assert loaded.id_type == pl.Int64


def test_sas():
    # Written by the ReadStat library from these rows, with the date in the format YYMMDDN.
    frame = pl.DataFrame(
        {
            "date": ["2000-01-31", "2000-01-31", "2000-02-29", "2000-02-29"],
            "id": [1, 2, 1, 2],
            "ret": [0.01, 0.02, -0.03, None],
            "size": [2.5, 1.5, 2.25, 1.75],
        }
    )
    assert_same_panel(load(Path(__file__).with_name("panel.sas7bdat")).panel, load(frame).panel)


FRAMES = {
    "lazy": FRAME.lazy,
    "categories": lambda: FRAME.with_columns(pl.col("id").cast(str).cast(pl.Categorical)),
    "decimals": lambda: FRAME.with_columns(pl.col("ret").cast(pl.Decimal(12, 6))),
    "pandas": FRAME.to_pandas,
    "nullable": lambda: FRAME.to_pandas().convert_dtypes(),
    "arrow": lambda: FRAME.to_pandas(use_pyarrow_extension_array=True),
    "objects": lambda: pd.DataFrame(FRAME.to_dicts(), dtype=object),
    "sparse": lambda: FRAME.to_pandas().astype(
        {"id": "Sparse[int64]", "ret": "Sparse[float64]", "size": pd.SparseDtype(float, 0)}
    ),
    "pandas categories": lambda: FRAME.to_pandas().astype("category"),
    "pandas text": lambda: FRAME.cast({"date": str, "ret": str}).to_pandas().convert_dtypes(),
    "arrow decimals and dictionaries": lambda: FRAME.with_columns(
        pl.col("ret").cast(pl.Decimal(12, 6)), pl.col("date").cast(str).cast(pl.Categorical)
    ).to_pandas(use_pyarrow_extension_array=True),
    "periods in the index": lambda: periods().set_index(["id", "date"]),
    "unnamed index": lambda: periods().set_index(["id", "date"]).rename_axis([None, None]),
    "time zone": lambda: FRAME.to_pandas().set_index("date").shift(23, "h").tz_localize("-08:00"),
}


@pytest.mark.parametrize("make", FRAMES.values(), ids=FRAMES)
def test_frames(make, clean):
    assert_same_panel(load(make()).panel, clean)


def test_sparse_dummies_are_the_dense_ones():
    frame = FRAME.with_columns(sector=pl.col("id") % 3).to_pandas()
    sparse, dense = (pd.get_dummies(frame, columns=["sector"], sparse=s) for s in (True, False))
    assert len(load(sparse).panel.names) == 5
    assert_same_panel(load(sparse).panel, load(dense).panel)


def test_the_gaps_in_sparse_integers_are_gaps():
    dense = FRAME.to_pandas().assign(count=[1, None, 3] * 28)
    sparse = dense.astype({"count": pd.SparseDtype("int64", float("nan"))})
    assert_same_panel(load(sparse).panel, load(dense).panel)


def test_bytes_in_a_frame_that_are_not_text_are_named():
    with pytest.raises(DataError, match="'name' holds bytes"):
        load(FRAME.to_pandas().assign(name="é".encode("cp1252")))


NAMED = FRAME.with_columns(id="Société " + pl.col("id").cast(str))


@pytest.mark.parametrize(
    ("encoding", "mark"),
    [("cp1252", ""), ("GBK", ""), ("utf-16", ""), ("utf-16-be", "\ufeff"), ("UTF8", "\ufeff")],
)
@pytest.mark.parametrize("name", ["panel.csv", "panel.csv.gz"])
def test_a_named_encoding_is_read(encoding, mark, name, tmp_path):
    content = (mark + NAMED.write_csv()).encode(encoding)
    path = saved(tmp_path, gzip.compress(content) if name.endswith("gz") else content, name)
    assert_same_panel(load(path, encoding=encoding).panel, load(NAMED).panel)


@pytest.mark.parametrize(
    ("content", "encoding", "place"),
    [
        (NAMED.write_csv().encode("cp1252"), "utf-8", "line 2, at '.*Soci\ufffdt"),
        (CSV.replace("size", "市值").encode("gbk"), "utf-8", "line 1"),
        ((CSV + BODY * 40 + "2001-03-31,é,0,1,1").encode("cp1252"), "utf-8", "line 3,446"),
        (CSV.encode("utf-16"), "utf-8", "line 1"),
        (CSV.encode("utf-16-le"), "utf-8", "line 1"),
        (CSV.encode(), "utf-16", "line 1"),
    ],
    ids=["Windows", "Chinese", "far down", "UTF-16", "UTF-16 with no mark", "not UTF-16"],
)
def test_another_encoding_is_refused(content, encoding, place, tmp_path, monkeypatch):
    monkeypatch.setattr(text, "HEAD_CHARACTERS", 1_000)
    message = rf"panel.csv.* not {encoding.upper()} text.*{place}.*\n.*--encoding"
    with pytest.raises(DataError, match=message):
        load(saved(tmp_path, content), encoding=encoding)


@pytest.mark.parametrize("encoding", ["klingon", "hex", ""])
def test_an_unknown_encoding_is_refused(encoding, tmp_path):
    with pytest.raises(SettingsError, match=r"not the name of a text encoding.\n.*--encoding"):
        load(saved(tmp_path, CSV), encoding=encoding)


@pytest.mark.parametrize(
    "labels",
    [
        ["交易月份,证券代码,收益率,市值,价值", "没有单位,没有单位,没有单位,千元,没有单位"],
        ["Month,Stock,Return over 1 month,Size,Value", ",,,,", "YYYY-MM-DD,,decimal,$ million,-"],
        [",,,USD m,"],
    ],
)
def test_labels_and_units_under_the_header_are_counted(labels, clean, tmp_path):
    path = saved(tmp_path, "\n".join([HEADER, *labels, BODY]))
    sheet = pl.read_csv(path, infer_schema=False)
    sheet.write_excel(tmp_path / "panel.xlsx")
    for source in (path, tmp_path / "panel.xlsx", sheet.to_pandas()):
        loaded = load(source)
        assert_same_panel(loaded.panel, clean)
        dropped = loaded.checks["rows_dropped"]["labels or units under the header"]
        assert dropped == sum(label != ",,,," for label in labels)


@pytest.mark.parametrize(
    "damaged",
    [
        "unknown,,0.01,big,high",
        "unknown,10007,up,big,high",
        "2000-13-31,,up,big,high",
        "#REF!,#REF!,#REF!,#REF!,#REF!",
        'unknown,,1.5%,big,"1,234"',
        "unknown,ACME,up,big,high",
    ],
)
def test_a_damaged_first_row_is_not_taken_for_labels(damaged, tmp_path):
    with pytest.raises(DataError, match=r"Row 2 of panel\.csv"):
        load(saved(tmp_path, f"{HEADER}\n{damaged}\n{BODY.replace(',10002,', ',ACME,')}"))


WIDE = FRAME.pivot("date", index="id", values="ret")
FAULTS = {
    "two-digit year": (dated("%m/%d/%y"), "two-digit year"),
    "serial dates": (FRAME.cast({"date": pl.Int32}).write_csv(), "'10987'.*Excel, SAS and Stata"),
    "day or month": ("date,id,ret,x\n01/02/2000,1,0,1\n02/01/2000,1,0,1", "day first or month"),
    "thousands": (CSV + '2001-03-31,1,0.1,"1,234",1', "'1,234' in row 86.*thousands"),
    "both marks": (CSV.replace(",", ";").replace(".", ",") + "2001-03;1;0;1.234;1", "'1.234'"),
    "percent sign": (CSV + "2001-03-31,1,5%,1,1", "'5%' in row 86.*mixes percentages"),
    "totals": (CSV + "Total,,1,2,3", "Row 86 .* 'Total' in column 'date'"),
    "no id": (CSV + "2001-03-31,,1,2,3", "Row 86 .* nothing in column 'id'"),
    "cut short": (CSV + "2001-03-31,1,0.", "Row 86 .* 3 fields"),
    "long row": (CSV + "2001-03-31,1,0,1,1,5", "Row 86 .* 6 fields"),
    "dates across": (WIDE.write_csv(), "dates are column headings.*each stock and month"),
    "named dates across": (WIDE.write_csv().replace(",2", ",ret2"), "dates are column headings"),
    "stocks across": (
        FRAME.pivot("id", index="date", values="ret").write_csv(),
        "stocks are column headings.*each stock and month",
    ),
    "no ids": (FRAME.drop("id").write_csv(), r"with --id-column\.$"),
    "empty": ("", "no rows"),
    "header only": (HEADER, "no rows"),
}


@pytest.mark.parametrize(("content", "message"), FAULTS.values(), ids=FAULTS)
def test_what_is_ambiguous_or_broken_is_named(content, message, tmp_path):
    with pytest.raises(DataError, match=re.compile(message, re.DOTALL)):
        load(saved(tmp_path, content))


@pytest.mark.parametrize("ending", ["parquet", "feather", "xlsx", "dta", "sas7bdat", "zip", "gz"])
def test_a_damaged_file_is_named(ending, tmp_path):
    with pytest.raises(DataError, match=rf"panel.{ending} cannot be read"):
        load(saved(tmp_path, CSV, f"panel.{ending}"))


def test_only_local_files_of_known_formats_are_opened(tmp_path):
    saved(tmp_path, CSV)
    with pytest.raises(DataError, match="no file"):
        load(tmp_path / "*.csv")
    FRAME.to_pandas().to_pickle(tmp_path / "panel.pkl")
    with pytest.raises(DataError, match="format that cavb does not read"):
        load(tmp_path / "panel.pkl")


def test_a_table_past_the_limit_is_refused_before_it_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CELLS", 300)
    monkeypatch.setattr(cells, "plain_numbers", None)
    FRAME.write_parquet(tmp_path / "panel.parquet")
    for path in (tmp_path / "panel.parquet", saved(tmp_path, CSV)):
        with pytest.raises(DataError, match="cells to read, and the limit is 300"):
            load(path)
