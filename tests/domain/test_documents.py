import pytest

from robogate_ros import BadInput
from robogate_ros.domain.documents import MAX_YAML_DEPTH, read_yaml

DEPTH_MESSAGE = "a.yaml: YAML is nested more than 20 levels deep, which is the limit"


@pytest.fixture
def read_yaml_text(tmp_path):
    def write_and_read(text):
        (tmp_path / "a.yaml").write_text(text)
        return read_yaml(tmp_path / "a.yaml")

    return write_and_read


def format_nested_lists(depth, content):
    return "[" * depth + content + "]" * depth


def test_read_yaml_accepts_the_maximum_depth(read_yaml_text):
    assert list(read_yaml_text(f"a: {format_nested_lists(MAX_YAML_DEPTH - 1, '0')}")) == ["a"]


@pytest.mark.parametrize("depth", [MAX_YAML_DEPTH, 2_000, 200_000])
@pytest.mark.parametrize("opening", ["[", "{a: ", "- "])
def test_read_yaml_reports_the_same_error_at_any_depth_over_the_limit(
    read_yaml_text, depth, opening
):
    with pytest.raises(BadInput, match=DEPTH_MESSAGE):
        read_yaml_text("a:\n  " + opening * depth + "0")


def test_read_yaml_counts_the_depth_of_an_alias(read_yaml_text):
    anchor = f"a: &a {format_nested_lists(10, '0')}\n"
    assert list(read_yaml_text(f"{anchor}b: {format_nested_lists(9, '*a')}")) == ["a", "b"]
    with pytest.raises(BadInput, match=DEPTH_MESSAGE):
        read_yaml_text(f"{anchor}b: {format_nested_lists(10, '*a')}")


def test_read_yaml_does_not_count_a_merge_key_as_a_level(read_yaml_text):
    chain = "".join(f"a{index + 1}: &a{index + 1} {{<<: *a{index}}}\n" for index in range(50))
    assert read_yaml_text("a0: &a0 {mass: 1}\n" + chain)["a50"] == {"mass": 1}
