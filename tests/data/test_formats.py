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

from cavb.data import limits, rows
from cavb.data.tables import text
from cavb.errors import DataError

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
    "names in Latin-1": FRAME.with_columns(name=pl.lit('É, "x"\ny')).write_csv().encode("latin-1"),
    "first of the month, day first": dated("%d/%m/%Y", first_of_month=True),
    "first of the month, month first": dated("%m/%d/%Y", first_of_month=True),
    **{spelling: dated(spelling) for spelling in SPELLINGS},
}


@pytest.mark.parametrize("content", TEXTS.values(), ids=TEXTS)
def test_text_as_people_save_it(content, clean, tmp_path):
    loaded = load(saved(tmp_path, content))
    assert_same_panel(loaded.panel, clean)
    assert loaded.id_type == pl.Int64


@pytest.mark.parametrize("kind", ["plain", "names in Latin-1", "empty rows"])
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
    "periods in the index": lambda: periods().set_index(["id", "date"]),
    "unnamed index": lambda: periods().set_index(["id", "date"]).rename_axis([None, None]),
    "time zone": lambda: FRAME.to_pandas().set_index("date").shift(23, "h").tz_localize("-08:00"),
}


@pytest.mark.parametrize("make", FRAMES.values(), ids=FRAMES)
def test_frames(make, clean):
    assert_same_panel(load(make()).panel, clean)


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
    "UTF-16": (CSV.encode("utf-16"), "not UTF-8"),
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
    monkeypatch.setattr(rows, "plain_numbers", None)
    FRAME.write_parquet(tmp_path / "panel.parquet")
    for path in (tmp_path / "panel.parquet", saved(tmp_path, CSV)):
        with pytest.raises(DataError, match="cells to read, and the limit is 300"):
            load(path)
