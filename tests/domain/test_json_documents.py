import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from robogate_ros import BadInput
from robogate_ros.domain.json_documents import MAX_JSON_DEPTH, parse_json, read_json
from robogate_ros.domain.tables import read_table

DEPTH_MESSAGE = "JSON is nested more than 100 levels deep, which is the limit"
STRUCTURAL_STRINGS = st.text('[]{}"\\a\u00e9', max_size=8)


@pytest.mark.parametrize("depth", [MAX_JSON_DEPTH + 1, 2_000, 200_000])
@pytest.mark.parametrize(("opening", "closing"), [("[", "]"), ('{"a":', "}"), ("[", "")])
def test_parse_json_reports_the_same_error_at_any_depth_over_the_limit(depth, opening, closing):
    with pytest.raises(BadInput, match=f"^a.json: {DEPTH_MESSAGE}"):
        parse_json(opening * depth + "0" + closing * depth, "a.json")


@given(st.lists(STRUCTURAL_STRINGS, max_size=6))
def test_parse_json_ignores_brackets_in_strings_when_counting_depth(strings):
    document = strings
    for _ in range(MAX_JSON_DEPTH - 1):
        document = [*strings, document, "[{"]
    assert parse_json(json.dumps(document, ensure_ascii=False)) == document
    with pytest.raises(BadInput, match=DEPTH_MESSAGE):
        parse_json(json.dumps([*strings, document]))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{\n"a": nope}', "a.json: invalid JSON at line 2, column 6"),
        (b"[1 2]", "a.json: invalid JSON at column 4"),
        (b'["\xff"]', "not UTF-8"),
        (b" " * 101, "101 bytes, over the limit"),
    ],
)
def test_read_json_names_the_file_and_the_cause(tmp_path, content, message):
    (tmp_path / "a.json").write_bytes(content)
    with pytest.raises(BadInput, match=message):
        read_json(tmp_path / "a.json", max_bytes=100)


def test_parse_json_decodes_bytes_as_utf8():
    assert parse_json('\ufeff["\u00e9"]'.encode()) == ["\u00e9"]
    with pytest.raises(BadInput, match="invalid JSON"):
        parse_json(b'["\xff"]')


def test_json_lines_error_names_the_line(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"a": 1}\n' + "[" * 5000)
    with pytest.raises(BadInput, match=f"a.jsonl: line 2: {DEPTH_MESSAGE}"):
        read_table(tmp_path / "a.jsonl")
