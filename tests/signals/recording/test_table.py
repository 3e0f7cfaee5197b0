import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from analogbss.errors import InputError
from analogbss.files import write_csv
from analogbss.signals.recording import read

T = np.arange(40) / 4000
VALUES = np.random.default_rng(0).normal(size=(40, 2)).round(4)


def rows(pattern="{:.5f},{:.4f},{:.4f}", per_second=1):
    return "".join(pattern.format(t * per_second, *v) + "\n" for t, v in zip(T, VALUES, strict=True))


def with_row(number, text):
    lines = CLEAN.splitlines()
    lines[number - 1] = text
    return "\n".join(lines) + "\n"


CLEAN = "time,a,b\n" + rows()
IN_MS = rows(per_second=1e3)
IN_US = rows(per_second=1e6)

SAME = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs and decimal commas": CLEAN.replace(",", "\t").replace(".", ","),
    "spaces and decimal commas": CLEAN.replace(",", "  ").replace(".", ","),
    "quoted decimal commas": "time,a,b\n" + rows('"{:.5f}","{:.4f}","{:.4f}"').replace(".", ","),
    "quoted": '"time","a","b"\n' + rows('"{:.5f}","{:.4f}","{:.4f}"'),
    "space after comma": CLEAN.replace(",", ", "),
    "tab after comma": CLEAN.replace(",", ",\t"),
    "bars": CLEAN.replace(",", "|"),
    "byte-order mark": "\ufeff" + CLEAN,
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "doubled cr": CLEAN.replace("\n", "\r\r\n"),
    "no last line break": CLEAN.rstrip(),
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "some trailing commas": CLEAN.replace("\n", ",\n", 7),
    "empty first column": "".join("," + line for line in CLEAN.splitlines(keepends=True)),
    "empty rows": CLEAN.replace("\n", "\n\n,,\n", 5) + ",,\n\n",
    "title": "Bench 3, 2 May\n\n" + CLEAN,
    "padded title": "Time series of bench 3,,\n,,\n" + CLEAN,
    "settings": "Time,12:00,UTC\nGain,10,10\nt (ms),a,b\n" + IN_MS,
    "settings under the titles": "time (ms),a,b\nProbe,10,10\n" + IN_MS,
    "comments": "# logger\n" + CLEAN.replace("\n", "\n# paused\n", 3),
    "savetxt": "# time (ms) a b\n" + IN_MS.replace(",", " "),
    "footer": CLEAN + "Mean,0.1,0.2\nEnd of data\n",
    "minus signs": CLEAN.replace("-", "−"),
    "units in brackets": "Time [ms],a (V),b[V]\n" + IN_MS,
    "unit after underscore": "time_us,a,b\n" + IN_US,
    "unit after slash": "t / ms,a,b\n" + IN_MS,
    "unit in camel case": "timeMs,a,b\n" + IN_MS,
    "unit in words": "Zeit in ms,a,b\n" + IN_MS,
    "unit as name": "Milliseconds,a,b\n" + IN_MS,
    "row of units": "X,a,b\nµs,V,V\n" + IN_US,
    "row of one unit": "time,a,b\nms,,\n" + IN_MS,
    "windows code page": ("time (µs),a,b\n" + IN_US).encode("cp1252"),
    "millivolts": "time,a (mV),b (mV)\n" + rows("{:.5f},{:.4f}e3,{:.4f}e3"),
    "time last": "a,b,TIME\n" + rows("{1},{2},{0}"),
    "time repeated": "time,a,time,b\n" + rows("{0},{1},{0},{2}"),
    "index and time": ",t,a,b\n" + "".join(f"{k},{row}\n" for k, row in enumerate(rows().split())),
    "column of remarks": "time,a,b,state\n" + rows("{},{},{},ok"),
    "stepped": "time\ta\tb\nStep Information: R=1K  (Run: 1/2)\n0\t1\t2\n1\t3\t4\n"
    "Step Information: R=2K  (Run: 2/2)\n" + rows().replace(",", "\t"),
}


@pytest.mark.parametrize("form", SAME)
def test_every_form_reads_the_same(saved, form):
    table = read(saved(SAME[form]))
    assert (table.names, table.sample_rate, table.uniform) == (("a", "b"), 4000, True)
    assert_allclose(table.t, T, rtol=1e-12)
    assert_allclose(table.values, VALUES, rtol=1e-12)


@pytest.mark.parametrize("number", [2, 3, 20, 41])
@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("{t},1.5", "row {n} is ragged"),
        ("{t}", "row {n} is ragged"),
        ("{t},1.5,2.5,3.5", "row {n} is ragged"),
        ("{t},,2.5", r"row {n}, column 2 \(a\), is empty"),
        ("{t},1.5,n/a", r"row {n}, column 3 \(b\), holds 'n/a'"),
        ("#DIV/0!,1.5,2.5", r"row {n}, column 1 \(time\), holds '#DIV/0!'"),
        ('{t},"1,234.5",2.5', "row {n}, column 2"),
        ("{t},1.5,NaN", "channel b is NaN at row {n}"),
        ("{t},-inf,2.5", "channel a is out of range .* row {n}"),
        ("{t},9.9e37,2.5", "channel a is out of range .* row {n}"),
        ("nan,1.5,2.5", "time is NaN at row {n}"),
    ],
)
def test_a_bad_row_is_named(saved, number, row, cause):
    with pytest.raises(InputError, match=rf"capture\.csv: .*{cause.format(n=number)}"):
        read(saved(with_row(number, row.format(t=T[number - 2]))))


def test_a_cut_anywhere_in_the_last_row_is_named(saved):
    for lost in range(2, len(CLEAN.splitlines()[-1]) + 1):
        with pytest.raises(InputError, match="row 41"):
            read(saved(CLEAN[:-lost]))


def test_rows_are_counted_through_a_long_file_with_empty_rows(saved):
    lines = [f"{k}e-3,{k % 7}.5,1\n\n" for k in range(40_000)]
    assert len(read(saved("time,a,b\n" + "".join(lines))).t) == 40_000
    for row in ("39,1\n", "39,1,nan\n", "39,1,2,3\n"):
        with pytest.raises(InputError, match="row 78002"):
            read(saved("time,a,b\n" + "".join([*lines[:39_000], row, *lines[39_001:]])))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("time,a,b\n", "no numbers"),
        ("time,a\n0,1\n", "fewer than two samples"),
        ("time,a\nnoon,1.5\nlater,2.5\n", "There is text in column 1 (time)"),
        ("time\n0\n1\n2\n", "no channel"),
        (b"PK\3\4\0\0", "not text"),
        (CLEAN + CLEAN, "backward at row 43"),
        (with_row(10, "0,1,1"), "backward at row 10"),
        ("time (ms),a\n" + IN_MS, "titles in row 1 do not match"),
        ("time (fortnights),a,b\n" + rows(), "'fortnights', is unknown"),
        ("time,a,time,b\n" + rows("{0},{1},1{0},{2}"), "second, different time"),
        ("time,a,b\n" + rows("{},{} mV,{}"), "row 2, column 2"),
        ("time\ta\n0\t950\n1\t1,024\n2\t980\n", "'1,024' is ambiguous"),
        ("1,5\n-2,25\n0,75\n", "row 1, '1,5', is ambiguous"),
        ("1.5," * 5000 + "\n", "over the limit of 4,096"),
        ("1" * 300_000, "a row has over"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_refusals(saved, text, cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        read(saved(text))


def test_a_bad_channel_can_be_left_out(saved):
    assert read(saved(with_row(5, f"{T[3]},1.5,nan")), channels=["a"]).values[3, 0] == 1.5


def test_an_empty_column_is_named(saved):
    table = read(saved("time,a,b\n" + rows("{},{},")))
    assert (table.names, table.notes) == (("a",), ("No numbers are in column 3 (b), so it is left out.",))


def test_an_untitled_channel_keeps_the_other_titles(saved):
    table = read(saved("time (ms),,b\n" + IN_MS))
    assert (table.names, table.sample_rate) == (("ch1", "b"), 4000)


def test_node_names_are_not_units(saved):
    assert read(saved("time,V(a),I(mA)\n" + rows())).names == ("V(a)", "I(mA)")


def test_columns_that_pandas_numbered(saved):
    assert_array_equal(read(saved("0,1\n" + rows("{1},{2}")), sample_rate=1).values, VALUES)


def test_a_trace_reads_back(tmp_path):
    write_csv(tmp_path / "trace.csv", ["time", "x1", "w1_2"], np.column_stack([T, VALUES]).tolist())
    trace = read(tmp_path / "trace.csv")
    assert (trace.names, trace.notes) == (("x1", "w1_2"), ())
    assert_array_equal(trace.values, VALUES)
