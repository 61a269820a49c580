import pytest

from robogate_ros import BadInput, Spec

CONDITIONS = {
    "mass": {"range": [0.05, 400]},
    "shape": {"choices": ["box", "can", "ball"]},
    "part": {"choices": ["007", "1.1", "1.10", "sum"]},
}
TWO_JOBS = "name,mass,frequency\ncup,0.1,880\ncan,0.25,120\n"


def read_jobs(directory, text, name="jobs.csv"):
    (directory / name).write_text(text, encoding="utf-8")
    return Spec.from_dict({"conditions": CONDITIONS, "jobs": str(directory / name)}).jobs


def test_names_and_choices_keep_their_form(tmp_path):
    text = (
        "Name;mass;Part\n007;0,1;1.10\n1.10;0,2;007\n12E3;0,3;1.1\n1,200;1;sum\n42;2;007\nNA;3;007"
    )
    assert [(job["name"], job["part"]) for job in read_jobs(tmp_path, text)] == [
        *(("007", "1.10"), ("1.10", "007"), ("12E3", "1.1")),
        *(("1,200", "sum"), (42, "007"), ("NA", "007")),
    ]


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("rows", ["name,mass\ncup,0.1\n{},0.25\n", "name,shape\n{},can\n"])
def test_name_that_starts_as_a_comment_needs_quotes(tmp_path, delimiter, rows):
    text = rows.replace(",", delimiter)
    assert read_jobs(tmp_path, text.format('"# 10 can"'))[-1]["name"] == "# 10 can"
    with pytest.raises(BadInput, match="could be a comment, or a row named '# 10 can'"):
        read_jobs(tmp_path, text.format("# 10 can"))


@pytest.mark.parametrize("comment", ["# weighed twice, by hand, in May", '"# a, b",,', "# 10 cans"])
def test_comment_below_the_header_is_ignored(tmp_path, comment):
    assert read_jobs(tmp_path, f"{TWO_JOBS}{comment}\n") == read_jobs(tmp_path, TWO_JOBS)


def test_row_of_numbers_can_be_commented_out(tmp_path):
    jobs = read_jobs(tmp_path, "mass,frequency\n0.1,3\n# 0.2,4\n")
    assert jobs == ({"mass": 0.1, "frequency": 3},)


@pytest.mark.parametrize(
    "text",
    [
        *(
            f"{TWO_JOBS}{label},0.2,7\n"
            for label in ("Total", "TOTAL:", "Grand total", "sum", "Summe", "Итого", "合計", "Σ")
        ),
        *(
            f"{TWO_JOBS}{row}\n"
            for row in ("Total,,1000", ",,1000", ",0.35,1000", "Kokku,0.35,1000")
        ),
        TWO_JOBS + "Total of all jobs,0.118,1000\n",
        TWO_JOBS + "Average,0.175,500\n",
        TWO_JOBS + "Subtotal,0.35,1000\njar,0.3,5\n",
        "mass,frequency\n0.1,8\n0.25,2\n0.35,10\n",
        "mass,frequency\n0.35,10\n0.1,8\n0.25,2\n",
        "mass\n0.1\n0.25\n0.4\n0.75\n",
        "shape,frequency\nbox,8\ncan,2\nTotal,10\n",
        "mass,frequency,notes\n0.1,8,\n0.25,2,\n0.13,10,total\n",
    ],
)
def test_totals_row_is_refused(tmp_path, text):
    with pytest.raises(BadInput, match=r"line \d: .*looks like a totals row"):
        read_jobs(tmp_path, text)


@pytest.mark.parametrize(
    "text",
    [
        "name,mass,frequency\na,0.1,1\nb,0.2,2\nc,0.3,3\n",
        "name,mass,frequency\nlight,0.1,1\nheavy,0.4,1\naverage,0.2,5\n",
        "name,mass,frequency\ncup,0.1,5\ncan,0.2,5\nTotal cereal,0.5,2\n",
        "mass\n0.1\n0.2\n0.3\n",
        "mass,frequency\n0.1,1\n0.2,1\n0.3,1\n",
        "mass,frequency\n0.1,250\n0.2,250\n0.4,500\n",
        "shape,frequency\nbox,250\ncan,250\nball,500\n",
    ],
)
def test_real_entry_is_not_taken_for_a_totals_row(tmp_path, text):
    assert len(read_jobs(tmp_path, text)) == 3


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("mass", ["100", "0.5", "0,5"])
@pytest.mark.parametrize("frequency", ["12.000", "12,000", "12 000", "12'000"])
def test_thousands_are_read_or_named_as_ambiguous(tmp_path, delimiter, mass, frequency):
    rows = [("mass", "frequency"), (mass, "880"), ("250", frequency)]
    text = "\n".join(delimiter.join(f'"{cell}"' for cell in row) for row in rows)
    if frequency[2] in ".," and (mass == "100" or frequency[2] in mass):
        with pytest.raises(BadInput, match=f"line 3: frequency is {frequency}, which could hold"):
            read_jobs(tmp_path, text)
    else:
        assert [job["frequency"] for job in read_jobs(tmp_path, text)] == [880, 12000]


def test_three_decimals_are_read_where_the_file_shows_its_decimal_mark(tmp_path):
    for text in ("name,mass\na,1.250\nb,2.000", "name\tmass\na\t1.250\nb\t2\nc\t0.5"):
        assert [job["mass"] for job in read_jobs(tmp_path, text)][:2] == [1.25, 2]


def test_thousands_that_spill_into_the_notes_are_refused(tmp_path):
    with pytest.raises(BadInput, match="line 3: frequency could be 1, or 1,200"):
        read_jobs(tmp_path, "mass,frequency,notes\n0.1,880,\n0.25,1,200,\n")


@pytest.mark.parametrize(
    ("name", "text"), [("a.csv", "name,mass\na,TRUE"), ("a.json", '[{"mass": true}]')]
)
def test_true_is_no_number(tmp_path, name, text):
    with pytest.raises(BadInput, match=r"entry 1: mass should be a .*number"):
        read_jobs(tmp_path, text, name)
