import csv
import io
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from robogate_ros import BadInput
from robogate_ros.domain import tables
from robogate_ros.domain.tables import read_table

EXPECTED_ROWS = [
    {"name": "cup", "mass": 0.25, "count": 3},
    {"name": "big tin", "mass": 1.5, "count": 1200},
]


def read_rows(directory, text, name="table.csv"):
    path = directory / name
    path.write_bytes(text.encode())
    return read_table(path, known_names=["name", "mass", "count"]).rows


@pytest.mark.parametrize(
    "text",
    [
        "name,mass,count\ncup,0.25,3\nbig tin,1.5,1200\n",
        "\ufeffname;mass;count\r\ncup;0,25;3\r\nbig tin;1,5;1200\r\n",
        "sep=;\nname;mass;count\ncup;0,25;3\nbig tin;1,5;1.200\n",
        "Objects, March;;\n;;\nName;MASS;Count\ncup;0,25;3\n;;\nbig tin;1,5;1 200\n\n",
        'name, mass, count,\n cup , 2.5e-1, 3,\n"big tin", 1.50, "1,200",\n',
        "name\tmass\tcount\ncup\t,25\t3\nbig tin\t1,5\t1200",
        ",name,mass,count\n0,cup,0.25,3\n1,big tin,1.5,1200\n",
        'name,mass,count\ncup,"0,25",3\nname,mass,count\nbig tin,"1,5",1200\n',
        "# weighed on the scale, twice, by hand\nname,mass,count\ncup,.25,3\nbig tin,1.5,1200",
    ],
)
def test_read_table_accepts_common_csv_dialects(tmp_path, text):
    assert read_rows(tmp_path, text) == EXPECTED_ROWS


def test_decimal_comma_is_not_detected_as_the_delimiter_of_ragged_rows(tmp_path):
    text = "mass;grip;mode;note\n0,2;1,5\n0,3;2,5;drop\n0,4;3,5;drop;late\n"
    assert [row["grip"] for row in read_rows(tmp_path, text)] == [1.5, 2.5, 3.5]


def test_read_table_accepts_a_numpy_header_and_a_multiline_cell(tmp_path):
    np.savetxt(tmp_path / "a.csv", [[0.25, 3]], delimiter=",", header="Our objects\nmass,count")
    assert read_table(tmp_path / "a.csv").rows == [{"mass": 0.25, "count": 3}]
    (row,) = read_rows(tmp_path, 'mass,count,note\n1,2,"chipped,\nand old, too"\n')
    assert row["note"] == "chipped,\nand old, too"


def test_json_and_json_lines_give_the_same_rows(tmp_path):
    assert read_rows(tmp_path, json.dumps(EXPECTED_ROWS), "a.json") == EXPECTED_ROWS
    assert (
        read_rows(tmp_path, json.dumps({"by": "us", "trials": EXPECTED_ROWS}), "b.JSON")
        == EXPECTED_ROWS
    )
    assert (
        read_rows(tmp_path, "\n\n".join(map(json.dumps, EXPECTED_ROWS)), "c.jsonl") == EXPECTED_ROWS
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name;mass\ncup;1,234\n", "line 2: mass is 1,234, which could hold decimals or thousands"),
        ("name;mass\ncup;1.234\n", "could hold decimals or thousands"),
        ("name;mass\ncup;0,5\ntin;0.5\n", "mixes decimal marks"),
        ("name,mass\ncup,0,25\ntin,1\n", "line 2 has 3 cells"),
        ("name,mass\ncup,0,25\ntin,1,5\n", "no row above it names all 3"),
        ("cup,0.25\ntin,1.5\n", "add a header"),
        ("1.0e+00,2.0e+00\n3,4\n", "add a header"),
        ('mass,note\n1,\n2,"fell\n3,\n4,\n', "quote before 'fell' spans whole rows"),
        ('mass,note\n1,fell\n2,"\n3,"\n4,\n', "spans whole rows, to line 4"),
        ("mass,Mass\n1,2\n", "2 columns are called 'mass'"),
        ("name,,mass\ncup,1,2\n", "column 2 has values and no name"),
        ("name,mass\n", "no rows"),
        ("", "no rows"),
    ],
)
def test_ambiguous_table_is_rejected_with_the_cause(tmp_path, text, message):
    with pytest.raises(BadInput, match=message):
        read_rows(tmp_path, text)


def test_get_numeric_column_reports_the_location_of_a_non_number(tmp_path):
    (tmp_path / "t.csv").write_text("name,mass\n\ncup,0.2\nnone,heavy\ntin,n/a\n")
    table = read_table(tmp_path / "t.csv")
    assert table.columns == {"name": ["cup", "none", "tin"], "mass": [0.2, "heavy", None]}
    with pytest.raises(BadInput, match="line 4: Mass should be a number, got 'heavy'"):
        table.get_numeric_column("Mass")
    (tmp_path / "t.json").write_text('[{"mass": NaN}]')
    with pytest.raises(BadInput, match="entry 1: mass should be a number, got nan"):
        read_table(tmp_path / "t.json").get_numeric_column("mass")


def test_read_table_enforces_encoding_and_size_limits(tmp_path, monkeypatch):
    (tmp_path / "wide.csv").write_text("name,mass\ncup,1\n", encoding="utf-16")
    with pytest.raises(BadInput, match="UTF-8"):
        read_table(tmp_path / "wide.csv")
    with pytest.raises(BadInput, match="more than 100 levels deep"):
        read_rows(tmp_path, "[" * 100_000, "deep.json")
    with pytest.raises(BadInput, match="50,000,000 cells"):
        read_rows(tmp_path, ",".join(f"c{index}" for index in range(999)) + "\n1,2" * 60_000)
    monkeypatch.setattr(tables, "MAX_ROWS", 3)
    with pytest.raises(BadInput, match="over the limit of 3 rows"):
        read_rows(tmp_path, "a,b\n" + "1,2\n" * 5)


@given(
    values=st.lists(st.tuples(*[st.floats(-1e9, 1e9)] * 3), min_size=1, max_size=6),
    separator=st.sampled_from(",;\t|"),
    mark=st.sampled_from(".,"),
    title=st.booleans(),
)
def test_read_table_parses_numbers_exactly_or_rejects_them(
    tmp_path_factory, values, separator, mark, title
):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator)
    writer.writerows([["Trials"], []] * title + [["a", "b", "c"]])
    writer.writerows([repr(value).replace(".", mark) for value in row] for row in values)
    try:
        rows = read_rows(tmp_path_factory.mktemp("t"), text.getvalue())
    except BadInput as error:
        assert "decimals or thousands" in str(error)
    else:
        assert [tuple(row.values()) for row in rows] == values


@given(st.text(alphabet='ab1.,;"\n\t -e\0', max_size=40))
def test_read_table_returns_a_table_or_raises_bad_input(tmp_path_factory, text):
    try:
        rows = read_rows(tmp_path_factory.mktemp("t"), text)
    except BadInput as error:
        assert "table.csv" in str(error)
    else:
        assert len({tuple(row) for row in rows}) == 1
