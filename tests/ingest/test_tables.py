from datetime import datetime

import numpy as np
import pytest

from graphsvc.ingest.columns import read_table
from graphsvc.ingest.document import document_from_bytes
from graphsvc.ingest.hostlist import expand_hostlist
from graphsvc.ingest.source import Origin
from graphsvc.ingest.tables import find_header
from graphsvc.ingest.timestamps import find_time, parse_time, parse_timezone
from graphsvc.model.errors import InputError, LimitError
from support.hardware_files import AT_1400


def table(text):
    document = document_from_bytes(text.encode(), Origin("t.csv"))
    return read_table(document, find_header(document.head, lambda columns: "a" in columns))


@pytest.mark.parametrize(
    "text",
    [
        "a,b\n1234.5,0.25\n2,1.125\n",
        "A ; B\n1234,5;0,25\n2;1,125\n",
        "a;b\n1.234,5;0,25\n2;1,125\n",
        "a\tb\n1 234,5\t0,25\n2\t1,125\n",
        'a,b\n"1,234.5",0.25\n2,1.125\n',
        'Report,\n,\na,b,\n1234.5,0.25,\n,,\n\n"2", "1.125"\n',
        "a,b\n1234.5,0.25\na,b\n2,1.125",
    ],
)
def test_spellings_of_one_table(text):
    read = table(text)
    assert (read.numbers("a").tolist(), read.numbers("b").tolist()) == ([1234.5, 2], [0.25, 1.125])
    assert not read.problems


def test_another_column_settles_the_decimal_mark():
    assert table("a;b\n1.234;0,5\n").numbers("a").tolist() == [1234]
    assert table("a;b\n1,234;0,5\n").numbers("a").tolist() == [1.234]


def test_an_ambiguous_number_is_named():
    assert table("a;b\n1,234;1\n").numbers("a", whole=True).tolist() == [1234]
    with pytest.raises(InputError, match=r"t\.csv:4: a '1,234' is ambiguous"):
        table("a;b\n7;1\n\n1,234;1\n").numbers("a")


def test_bad_rows_and_cells_are_reported_with_their_lines():
    read = table("a,b,c\n1,2,3\n1,2,3,4\nx,2,3\n,2,3\n5,2")
    np.testing.assert_equal(read.numbers("a"), [1, np.nan, np.nan])
    assert sorted(problem.line for problem in read.problems) == [3, 4, 6]


def test_a_column_settles_the_order_of_day_and_month():
    times = table("a\n09/10/2026 14:00\n21/09/2026 14:00\n").times("a")
    assert times.tolist() == [AT_1400 + 18 * 86_400, AT_1400]
    with pytest.raises(InputError, match="'09/10/2026 14:00' is ambiguous"):
        table("a\n09/10/2026 14:00\n").times("a")


def test_a_spreadsheets_count_of_days_is_a_date():
    assert table("a\n46286.5833333333\n46286.625\n").times("a").tolist() == [
        AT_1400,
        AT_1400 + 3600,
    ]
    assert table("a\n46286.5\n46400.5\n").times("a").tolist() == [46286.5, 46400.5]


def test_a_time_that_a_spreadsheet_rounded_is_refused():
    with pytest.raises(InputError, match="rounded"):
        table("a\n1.79E+09\n").times("a")


@pytest.mark.parametrize(
    "text",
    [
        "1789999200",
        "1789999200000",
        "2026-09-21T14:00:00Z",
        "2026-09-21T16:00:00.000+02:00",
        "2026-09-21 14:00:00 UTC",
        "2026/09/21 14:00",
        "21.09.2026 14:00:00",
        "9/21/26 2:00 PM",
        "21-Sep-2026 14:00:00",
        "Mon Sep 21 14:00:00 2026",
    ],
)
def test_spellings_of_one_time(text):
    assert parse_time(text, Origin("")) == AT_1400
    assert table(f"a\n{text}\n").times("a").tolist() == [AT_1400]


@pytest.mark.parametrize("zone", ["Europe/Berlin", "+02:00", "UTC+2", "+0200"])
def test_a_time_without_a_zone_takes_the_origins(zone):
    assert parse_time("2026-09-21 16:00:00", Origin("", timezone=parse_timezone(zone))) == AT_1400


def test_a_date_without_a_year_is_in_the_recent_past():
    new_year = datetime.fromisoformat("2027-01-01T00:00Z").timestamp()
    assert find_time("Dec 31 23:59:00 n1 kernel:", Origin("", near=new_year)) == new_year - 60


def test_host_lists_keep_order_and_padding():
    assert expand_hostlist("w[1,0],r[1-2]n[09-10] x") == [
        *("w1", "w0", "r1n09", "r1n10", "r2n09", "r2n10", "x")
    ]


@pytest.mark.parametrize(
    ("text", "error"),
    [("n[3-1]", InputError), ("n[1", InputError), ("n[0-99999][0-99999]", LimitError)],
)
def test_bad_host_lists(text, error):
    with pytest.raises(error, match="host list"):
        expand_hostlist(text)
