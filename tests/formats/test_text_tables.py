"""Text as people save it gives the clean file's numbers, or a message with the line."""

import io
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from stack_reading import load, opened, refusal, warnings_of

from lacli.errors import InputError
from lacli.formats.sources.text import body, rows, table

A = [[1.5, -2, 3], [4, 5.25, 6]]
NAN = np.nan
SEEDED = settings(
    derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture]
)


@pytest.fixture
def save(tmp_path):
    def saved(text):
        (path := tmp_path / "a.csv").write_bytes(text if type(text) is bytes else text.encode())
        return path

    return saved


@pytest.fixture(params=["plain", "arrow"])
def way(request, monkeypatch):
    monkeypatch.setattr(table, "_SHORT_CHARACTERS", 0)
    monkeypatch.setattr(table, "has_arrow", lambda: request.param == "arrow")


def assert_gives(path, expected, **layout):
    np.testing.assert_array_equal(load(path, **layout), np.array(expected) + 0.0, strict=True)


@pytest.mark.parametrize(
    "text",
    [
        "1.5,-2,3\n4,5.25,6",
        "1.5, -2, 3\n4, 5.25, 6\n",
        "1.5,\t-2,\t3\n4,\t5.25,\t6\n",
        "1.5\t-2\t3\n4\t5.25\t6\n",
        "1.5|-2|3\n4|5.25|6\n",
        "   1.5  -2     3  \n   4     5.25\t 6\n",
        "1.5;-2;3\n4;5.25;6\n",
        "1,5;-2;3\n4;5,25;6\n",
        "1,5\t-2\t3\n4\t5,25\t6\n",
        "1,5 -2 3\n4 5,25 6\n",
        '"1,5",-2,3\n4,"5,25",6\n',
        '"1.5","-2","3"\n"4","5.25","6"\n',
        '"1.5", "-2", "3"\n"4", "5.25", "6"\n',
        "\ufeff1.5,-2,3\r\n4,5.25,6\r\n",
        "1.5,-2,3\r4,5.25,6\r",
        "1.5,-2,3\r\n4,5.25,6\r\n\x1a",
        "+1.5,−2,3.\n.4e1,525D-2,\u00a06\n",
        "sep=;\n1.5;-2;3\n4;5.25;6\n",
        "1.5,-2,3,\n4,5.25,6,\n",
        "1.5,-2,3\n4,5.25,6,,\n",
        ",,,,\n,1.5,-2,3,\n,4,5.25,6,\n",
        "\n\n1.5,-2,3\n\n,,\n  \n4,5.25,6\n,,\n\n",
        "# a note\n% another, 1, 2\n1.5,-2,3\n#7,8,9\n  # it's 5\" wide\n4,5.25,6 # last\n",
        "1.5 -2 3 # first\n4 5.25 6 % second\n",
        "Stiffness\n1.5,-2,3\n4,5.25,6\n",
        "Stiffness, plate 3\n\n1.5,-2,3\n4,5.25,6\n",
        "Stiffness of 2024,,\n,,\n1.5,-2,3\n4,5.25,6\n",
        "My matrix\n1.5 -2 3\n4 5.25 6\n",
        "Run 3\n1.5 -2 3\n4 5.25 6\n",
        "A =\n\n    1.5000   -2.0000    3.0000\n    4.0000    5.2500    6.0000\n",
        "x,y,z\n1.5,-2,3\n4,5.25,6\n",
        "```csv\n1.5,-2,3\n4,5.25,6\n```\n",
        "Na,None,K\n1.5,-2,3\n4,5.25,6\n",
        "x,y,z\n1.5,-2,3,\n4,5.25,6,\n",
        "400nm,410nm,420nm\n1.5,-2,3\n4,5.25,6\n",
        '"x, in m","y\nin m",z\n1.5,-2,3\n4,5.25,6\n',
        "Title,,\nSamples,2,\nx,y,z\n1.5,-2,3\n4,5.25,6\n",
        "x,y,z\n1.5,-2,3\nx,y,z\n4,5.25,6\n",
        "a,1.5,-2,3\nb,4,5.25,6\n",
        "Sample 1\t1.5\t-2\t3\nSample 2\t4\t5.25\t6\n",
        "a;1,1.5,-2,3\nb;2,4,5.25,6\n",
        "1_2,1.5,-2,3\n1_3,4,5.25,6\n",
        'name,x,y,z\n"Smith, ""J""\n1,2",1.5,-2,3\n5" pipe,4,5.25,6\n',
        "day,time,x,y,z\n2024-01-31,12:30,1.5,-2,3\n01.02.2024,9:05,4,5.25,6\n",
        "id,x,y,z\n17,1.5,-2,3\n4,4,5.25,6\n",
        ",x,y,z\n0,1.5,-2,3\n1,4,5.25,6\n",
        "Unnamed: 0,x,y,z\n0,1.5,-2,3\n1,4,5.25,6\n",
        ",0,1,2\n0,1.5,-2,3\n1,4,5.25,6\n",
        ",0,1,2\n7,1.5,-2,3\n3,4,5.25,6\n",
        ",17,4,23\na,1.5,-2,3\nb,4,5.25,6\n",
        ",400,410,420\na,1.5,-2,3\nb,4,5.25,6\n",
        '"","V1","V2","V3"\n"1",1.5,-2,3\n"2",4,5.25,6\n',
        '"";"V1";"V2";"V3"\n"1";1,5;-2;3\n"2";4;5,25;6\n',
        '"V1" "V2" "V3"\n"1" 1.5 -2 3\n"2" 4 5.25 6\n',
        '"1","2","3"\n1.5,-2,3\n4,5.25,6\n',
        "V1\tV2\tV3\n1\t1.5\t-2\t3\n2\t4\t5.25\t6\n",
        "x y z\na 1.5 -2 3\nb 4 5.25 6\n",
        "     [,1]  [,2] [,3]\n[1,]  1.5 -2.00    3\n[2,]  4.0  5.25    6\n",
        "[[1.5, -2, 3],\n [4, 5.25, 6]]\n",
    ],
)
def test_the_same_matrix(save, way, text):
    assert_gives(path := save(text), A)
    assert not warnings_of(path)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("7", [[7]]),
        ("1,2,3", [[1, 2, 3]]),
        ("1\n2\n3\n", [[1], [2], [3]]),
        ("0,1\n1,0\n", [[0, 1], [1, 0]]),
        ("0,1\n-2.5,-0.3\n", [[0, 1], [-2.5, -0.3]]),
        ("0,1,2\n1,0,1\n2,1,0\n", [[0, 1, 2], [1, 0, 1], [2, 1, 0]]),
        ("1,2,3\n4,5,6\n7,8,9\n10,11,12\n", np.arange(1, 13).reshape(4, 3)),
        ("1,2,3,4\n5,6,7,8\n", np.arange(1, 9).reshape(2, 4)),
        ("1,2,3,4\n2,0,0,2\n", [[1, 2, 3, 4], [2, 0, 0, 2]]),
        ("0,1,2,3\n4,5,6,7\n", np.arange(8).reshape(2, 4)),
        ("inf,inf\n1,2\n", [[np.inf, np.inf], [1, 2]]),
        ("Row major order\n1 2 3\n2 5 6\n", [[1, 2, 3], [2, 5, 6]]),
        (",2\n3,4\n", [[NAN, 2], [3, 4]]),
        ("1,,3\n4,5,\nNA,#N/A,nan\n", [[1, NAN, 3], [4, 5, NAN], [NAN] * 3]),
        ("1,2\n#N/A,4\n", [[1, 2], [NAN, 4]]),
        ("1\t\t3\n\t5\t6\n", [[1, NAN, 3], [NAN, 5, 6]]),
        ("n,x,y\na,,\nb,1,2\nc,,\n", [[NAN, NAN], [1, 2], [NAN, NAN]]),
        ("x,y,z\n1,2,\n3,4,\n", [[1, 2, NAN], [3, 4, NAN]]),
        ('x\n1.5\n""\n2.5\n', [[1.5], [NAN], [2.5]]),
        ("Inf,-inf\n-nan(ind),1e999\n", [[np.inf, -np.inf], [NAN, np.inf]]),
        ("1.234,2.345\n3.456,4.567\n", [[1.234, 2.345], [3.456, 4.567]]),
        ("1,234;0,345\n3,456;4,567\n", [[1.234, 0.345], [3.456, 4.567]]),
        ('"1,234.5",2\n"3,000",4\n', [[1234.5, 2], [3000, 4]]),
        ("1.234,5;2\n3.000;4\n", [[1234.5, 2], [3000, 4]]),
        ("1 234,5;2\n3\u202f000;4\n", [[1234.5, 2], [3000, 4]]),
        ("1 234\t2 345\n3'000\t4\n", [[1234, 2345], [3000, 4]]),
        (",7,5\n7,1.0,0.5\n5,0.5,1.0\n", [[1, 0.5], [0.5, 1]]),
        ("#N/A,2\n", [[NAN, 2]]),
        ('"12,34,567.5",2\n', [[1234567.5, 2]]),
        (",17,4\n0,1,2\n1,3,4\n2,5,6\n", [[1, 2], [3, 4], [5, 6]]),
        ("1+2j,3\n-4i,5.5-1e-3i\n", [[1 + 2j, 3], [-4j, 5.5 - 1e-3j]]),
        (" (1.0e+00+-2.0e+00j)  (3+0j)\n", [[1 - 2j, 3]]),
        ("   1.0000 + 2.0000i   3.0000 - 0.5000i\n", [[1 + 2j, 3 - 0.5j]]),
        ("1.0 + 2.0im\t3.0 - 0.5im\n", [[1 + 2j, 3 - 0.5j]]),
        ("1,5+2,5i;3\n", [[1.5 + 2.5j, 3]]),
        ("n,x\na,1\n63 °C,2\nb,3\n", [[1], [2], [3]]),
        (",-2.25,3\n4,5,6\n", [[NAN, -2.25, 3], [4, 5, 6]]),
        ("i,j\n1,2\n", [[1, 2]]),
    ],
)
def test_values(save, way, text, expected):
    assert_gives(save(text), expected)


@pytest.mark.parametrize(
    ("text", "words", "layout", "expected"),
    [
        ("0,1,2\n1.5,-2,3\n4,5.25,6\n7,8,9\n", "line 1|--header 1", {"header": 1}, [*A, [7, 8, 9]]),
        (
            "0,1,2\n1.5,2.5,3.5\n",
            "line 1|--header none",
            {"header": 0},
            [[0, 1, 2], [1.5, 2.5, 3.5]],
        ),
        ("0\n1.5\n2.5\n", "line 1|--header 1", {"header": 1}, [[1.5], [2.5]]),
        ("400,410,430\n.5,.7,.2\n", "line 1|--header 1", {"header": 1}, [[0.5, 0.7, 0.2]]),
        ("land,2019,2020\nA,5,7\n", "line 1|--header 1", {"header": 1}, [[5, 7]]),
        ("10,20,30,40\n5,7,1,1\n", "line 1|--header 1", {"header": 1}, [[5, 7, 1, 1]]),
        (
            "1,2,3\n1.5,-2,3\n4,5.25,6.5\n7,8,9\n",
            "--header 1",
            {"header": 1},
            [A[0], [4, 5.25, 6.5], [7, 8, 9]],
        ),
        ("t,1,2\n5,7,8\n", "line 1|--header 1", {"header": 1}, [[5, 7, 8]]),
        (",5,7\n1,2,3\n", "line 1|--header 1", {"header": 1}, [[2, 3]]),
        ("2 3\n1.5 -2 3\n4 5.25 6\n", "line 1|--header 1", {"header": 1}, A),
        ("x,y\n1.5,-2,3\n4,5.25,6\n", "line 1|--header 1", {"header": 1}, A),
        ("1,234\t2\n3\t4\n", "line 1|1234 or 1.234", {"decimal": "."}, [[1234, 2], [3, 4]]),
        ("1;2\n3;4,500\n", "line 2|--decimal comma", {"decimal": ","}, [[1, 2], [3, 4.5]]),
        ("1.234;2\n3;4\n", "line 1|--decimal point", {"decimal": "."}, [[1.234, 2], [3, 4]]),
        ('1.5,2\n3,"4,500"\n', "line 2|--decimal", {"decimal": "."}, [[1.5, 2], [3, 4500]]),
        ("1,050.5\n2,300.5\n", "line 1|--delimiter", {"delimiter": ","}, [[1, 50.5], [2, 300.5]]),
        ("x\n1,5\n2,5\n3,25\n", "line 2|--decimal", {"decimal": ","}, [[1.5], [2.5], [3.25]]),
        ("a,1,2\n7,3,4\n", "line 1|--row-labels 1", {"row_labels": 1}, [[1, 2], [3, 4]]),
        ("1.5kg,1\n2.5kg,3\n", "line 1|--row-labels 1", {"row_labels": 1}, [[1], [3]]),
        ("a,1,2\n#7,3,4\n", "line 2|--row-labels 1", {"row_labels": 1}, [[1, 2], [3, 4]]),
        ("n,x\n#7,1\nb,3\n", "line 2|--row-labels 1", {"row_labels": 1}, [[1], [3]]),
        ("#12,1,2\n#13,3,4\n", "#12|--row-labels 1", {"row_labels": 1}, [[1, 2], [3, 4]]),
        ("n,x\n#7,1\n#8,3\n", "#7|--row-labels 1", {"row_labels": 1}, [[1], [3]]),
        ("x y\n1 5 6\n2 7 8\n", "line 1|--row-labels 1", {"row_labels": 1}, [[5, 6], [7, 8]]),
        ("1,5%\n2,6%\n", "line 1|--columns", {"columns": "1"}, [[1], [2]]),
        ("17,4,23\n" + ".5,.7,.2\n" * 3, "line 1|--header 1", {"header": 1}, [[0.5, 0.7, 0.2]] * 3),
        ("0,1,2\n" + "1e-05,2e+11,1e+20\n" * 2, "line 1", {"header": 1}, [[1e-5, 2e11, 1e20]] * 2),
        (",17,4\n5,1,2\n9,3,4\n", "line 1|--header 1", {"header": 1}, [[1, 2], [3, 4]]),
        (",A,A\n,0,1\n0,5,6\n1,7,8\n", "line 2|--header 2", {"header": 2}, [[5, 6], [7, 8]]),
        ("0,5\n-0,25\n", "line 1|--decimal comma", {"decimal": ","}, [[0.5], [-0.25]]),
        ("4,2\n1.230,5\n", "line 2|could be 1230", {"decimal": ","}, [[4.2], [1230.5]]),
        (
            "4,2\n1.230,5\n",
            "--delimiter comma",
            {"decimal": ",", "delimiter": ","},
            [[4, 2], [1230, 5]],
        ),
        ("4\t2\n1.230\t5\n", "line 2|--decimal point", {"decimal": "."}, [[4, 2], [1.23, 5]]),
        (
            ",7,5\n7,3,2\n5,2,1\n",
            "--header none",
            {"header": 0},
            [[NAN, 7, 5], [7, 3, 2], [5, 2, 1]],
        ),
        ("1&2\n3&4\n", "--delimiter", {"delimiter": "&"}, [[1, 2], [3, 4]]),
    ],
)
def test_what_is_ambiguous_names_its_option(save, way, text, words, layout, expected):
    message = refusal(path := save(text))
    assert all(word in message for word in words.split("|")), message
    assert_gives(path, expected, **layout)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("1,2,3\n4,5\n", "line 2: it has 2 cells, and line 1 has 3"),
        ("1,2\n3,4,5\n6,7,8\n", "line 1: it has 2 cells, and line 2 has 3"),
        ("1,5\n2\n", "line 2: it has 1 cell"),
        ("a,1,2\nb,3,4,5\nc,6,7,8\n", "line 1"),
        ("x,y,z\n1,2\n3,4,5\n", "line 2"),
        ("x,y,z\n1,2\n3,4\n", "line 1: it has 3 names"),
        ("x,y\n1,5,2,5\n3,5,4,5\n", "line 1: it has 2 names"),
        ("x,y\n1,oops\n3,4\n", "line 2: 'oops' in column 2 (y) is not a number"),
        ("1,2\n3,x\n", "line 2: 'x'"),
        ("1O,2\n3,4\n5,6\n", "line 1"),
        ("1.5x\n2\n3\n", "line 1"),
        ("1,2\n3,1_000\n", "line 2"),
        ("1,2\n3,(4)\n", "line 2"),
        ("1,2\n#DIV/0!,4\n", "line 2"),
        ("1.5;2\n3,5;4\n", "line 2: '3,5' in column 1 is a number only with a decimal comma"),
        ("1 2;\n3 4;\n", "line 1"),
        ("   1.0e+03 *\n\n 1.5 2.5 3.5\n 4.5 5.5 6.5\n", "line 1"),
        ("x,y\n1,2\n\np,q\n3,4\n", "line 4"),
        ('"a,1,2\n"b",3,4\n"c",5,6\n', "line 1: a cell begins with a quotation mark"),
        ('a,1,2\nb,3,"4\n', "line 2: a cell begins with a quotation mark"),
        ("1 050 2 300\n4 500 1 250\n", "line 1: a space in"),
        ("% a note\n%%MatrixMarket matrix coordinate real general\n1 1 1\n1 1 5\n", "line 2"),
        ("x,y\n", "no row of numbers"),
        ("\n \n", "empty"),
        (b"\xb5m,y\n1,2\n", "UTF-8"),
    ],
)
def test_refusals(save, way, text, words):
    assert words in refusal(save(text))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("x,y,note\n1,2,fine\n", "column 3 (note) holds text"),
        ("x,y\nm,s\n1,2\n", "line 2: 'm,s' holds no number"),
        ("n,x,y\n,-,%\na,1,2\n", "line 2"),
        (",x\na,n.d.\nb,2\n", "line 2"),
        ("x,y,ID\n1.5,2,7\n", "column 3 (ID) seems to number the rows"),
        ("Date,x\n45322,2\n", "--row-labels 1"),
        ("5kg,2\n6kg,3\n", "'5kg', and is left out"),
        ("element,x\n1,5\n2,7\n3,9\n", "--row-labels 1"),
        ("0,1.5,-2.5\n1,0.5,1.5\n2,3.5,1.5\n", "--row-labels 1"),
        ("007,1.5\n012,2.5\n", "leading zeros"),
        ("a,1,2\nb,3,4\nTotal,4,6\n", "summary"),
    ],
)
def test_warnings(save, way, text, words):
    assert words in warnings_of(save(text))


@pytest.mark.parametrize(
    ("text", "words", "layout"),
    [
        ("17,4,23\n.5,.7,.2\n.1,.4,.9\n", "--header none", {"header": 0}),
        (
            "17,4,23\n19.5,2.5,30.1\n3.5,8.1,7.5\n8.5,3.5,9.5\n1.5,2.5,3.5\n",
            "line 1",
            {"header": 0},
        ),
        ("400,532\n.5,.7\n.1,.4\n", "--header 1", {"header": 0}),
        ("2020\n1.5\n2.5\n3.5\n", "--header 1", {"header": 0}),
        ("2 2\n1.5 2.5\n3.5 4.5\n", "--header 1", {"header": 0}),
        ("7,3,5\n9,1,2\n1,4,8\n2,8,6\n", "--header 1", {"header": 0}),
        ("1,1,2\n.5,.7,.2\n.1,.4,.9\n.3,.3,.1\n", "--header 1", {"header": 0}),
        (
            "400.5,433,500\n9100,8000,7100\n9000,8200,7000\n9300,8100,7200\n",
            "line 1",
            {"header": 0},
        ),
        ("1,5\n2,5\n3,25\n", "--decimal comma", {"delimiter": ","}),
        ("0,513\n12,1234\n", "--decimal comma", {"delimiter": ","}),
        ("1,234.5,7,111.2\n3,456.1,2,345\n", "a comma in", {"delimiter": ","}),
        ("1 234\n12 345\n", "--delimiter semicolon", {"delimiter": " "}),
        ("1.234\n987\n", "could be 1234", {"decimal": "."}),
        ("node,x\n105,1.5\n101,2.5\n230,0.5\n", "--row-labels 1", {"row_labels": 0}),
        ("np.float64(1.5),2\n", "is left out", {"row_labels": 1}),
    ],
)
def test_an_option_settles_a_warning(save, text, words, layout):
    assert words in warnings_of(path := save(text))
    assert not warnings_of(path, **layout)


@pytest.mark.parametrize("shape", [(2, 2), (3, 3), (8, 8), (3, 2), (2, 3), (12, 3), (310, 6)])
def test_ordinary_matrices_pass_without_a_word(save, shape):
    random, (i, j) = np.random.default_rng(1), np.indices(shape)
    fractions = random.uniform(1, 100, shape)
    for a in (
        *(fractions, random.integers(0, 10, shape), random.integers(-999, 1000, shape)),
        *(1 / (i + j + 1), 0.5 ** abs(i - j), 2 * (i == j) - (abs(i - j) == 1)),
        *(np.where(i, fractions, j == 0), np.where(j, fractions, 1), (1.5 + i / 2) ** j),
    ):
        for form, delimiter in (("%.18e", " "), ("%g", ","), ("%.3f", "\t")):
            np.savetxt(text := io.StringIO(), a, form, delimiter)
            with opened(save(text.getvalue())) as stack:
                assert (stack.shape, stack.warnings) == (shape, []), text.getvalue()


def test_a_row_too_many_for_reshape(save):
    path = save("7,3\n2,1\n1,2\n")
    assert "--header" in refusal(path, reshape=(2, 2))
    assert_gives(path, [[[2, 1], [1, 2]]], reshape=(2, 2), header=1)


def test_a_point_between_thousands_far_down(save, way, monkeypatch):
    monkeypatch.setattr(rows, "BLOCK_CHARACTERS", 1000)
    assert "line 2002: '1.200'" in refusal(save("x\ty\n" + "987\t5\n" * 2000 + "1.200\t5\n"))


@pytest.mark.parametrize(
    ("last", "words"),
    [
        ("a\t1.5", "it has 2 cells"),
        ("a\t1.5\t2\t3", "it has 4 cells"),
        ("a\t1,234\t2", "could be 1234 or 1.234"),
        ("a\t1,5\t2", "decimal comma"),
        ("a\tx\t2", "is not a number"),
    ],
)
@pytest.mark.parametrize("has_arrow", [False, True])
def test_faults_far_down(save, monkeypatch, has_arrow, last, words):
    monkeypatch.setattr(rows, "BLOCK_CHARACTERS", 4000)
    monkeypatch.setattr(table, "has_arrow", lambda: has_arrow)
    message = refusal(save("n\tx\ty\n" + "a\t1.5\t2\n\n" * 3000 + f"{last}\n" + "a\t1\t2\n" * 900))
    assert "line 6002" in message
    assert words in message


@pytest.mark.parametrize(("cell", "value"), [("2,5", 2.5), ("2.5", 2.5), ("2+1j", 2 + 1j)])
def test_what_first_shows_far_down(save, monkeypatch, cell, value):
    monkeypatch.setattr(rows, "BLOCK_CHARACTERS", 1000)
    assert_gives(save("1;1\n" * 2000 + f"1;{cell}\n" * 900), [[1, 1]] * 2000 + [[1, value]] * 900)


def outcome(path, **layout):
    try:
        with opened(path, **layout) as stack:
            values = stack.items((), 0, 1)[0]
            carried = stack.labels.carried and stack.labels.carried.take(range(len(values)))
            return repr(values.tolist()), carried and carried.to_pydict()
    except InputError as error:
        return str(error)


CELLS = ["1", "-2.5", "3,5", "1,234", "", " ", "NA", "nan", "x", '"', '""', '"7"', '"a\nb"', "#"]
CELLS += ["#1", "1e5", " 8 ", "1_0", "2j", "+", "0x1", "\ufeff1", "\0", "é", "\t", "//", "nan(1)"]


@pytest.mark.parametrize("delimiter", [",", ";", "\t", " "])
@settings(SEEDED, max_examples=80)
@given(
    lines=st.lists(
        st.lists(st.sampled_from(["4", "5"] * 25 + CELLS), min_size=3, max_size=3)
        | st.lists(st.sampled_from(CELLS), max_size=4),
        max_size=4,
    ),
    first=st.sampled_from(["1", "1.5", '"1,5"']),
    end=st.sampled_from([[], [""]]),
    layout=st.sampled_from([{}, {"columns": "y,x", "carry": ("n", "x"), "reshape": (2,)}]),
)
def test_both_ways_agree(save, monkeypatch, delimiter, lines, first, end, layout):
    head = [["n", "x", "y"]] + [["a", first, "2"]] * 8
    path = save("".join(delimiter.join(cells + end) + "\n" for cells in head + lines))
    monkeypatch.setattr(rows, "BLOCK_CHARACTERS", 12)
    outcomes = []
    for has_arrow in (False, True):
        monkeypatch.setattr(table, "has_arrow", lambda has_arrow=has_arrow: has_arrow)
        outcomes.append(outcome(path, **layout))
    assert outcomes[0] == outcomes[1]
    assert "damaged" not in outcomes[0]


@pytest.mark.parametrize("text", ['"a b",1.5,2\n', "a;1,5;\n\n", "  a  1.5\t 2 \n", '"a" 1 2\n'])
def test_usual_blocks_do_go_through_arrow(save, monkeypatch, text):
    monkeypatch.setattr(rows, "BLOCK_CHARACTERS", 100)
    monkeypatch.setattr(body.Body, "_plainly", None)
    assert len(load(save(text * 100))) == 100


@settings(SEEDED, max_examples=60)
@given(
    seed=st.integers(0, 1000),
    shape=st.tuples(st.integers(2, 6), st.integers(2, 6)),
    style=st.sampled_from([{}, {"sep": ";", "decimal": ","}, {"sep": "\t"}, {"quoting": 1}]),
    named=st.booleans(),
    is_complex=st.booleans(),
)
def test_what_pandas_and_numpy_write_is_exact(save, way, seed, shape, style, named, is_complex):
    random = np.random.default_rng(seed)
    a = random.standard_normal(shape) * 10.0 ** random.integers(-300, 300, shape)
    a = a + 1j * a[::-1] if is_complex and "decimal" not in style else a
    frame = pd.DataFrame(a, columns=[f"c{j}" for j in range(shape[1])] if named else None)
    assert_gives(save(frame.to_csv(**style)), a)
    np.savetxt(text := io.StringIO(), a, delimiter=style.get("sep", " "), header="a note" * named)
    assert_gives(save(text.getvalue()), a)


TABLE = "Plate\nid,Sxx,syy ,sxy,note\n007,1,2,3,first\n008,4,5,6,\n"


@pytest.mark.parametrize(
    ("layout", "expected"),
    [
        ({"columns": "sxx:SXY"}, [[1, 2, 3], [4, 5, 6]]),
        ({"columns": "sxy, sxx"}, [[3, 1], [6, 4]]),
        ({"columns": "2:3"}, [[1, 2], [4, 5]]),
        ({"columns": ":syy"}, [[7, 1, 2], [8, 4, 5]]),
        ({"columns": "sxx,sxy,sxy,syy", "reshape": (2, 2)}, [[[1, 3], [3, 2]], [[4, 6], [6, 5]]]),
        ({"packed": "diagonal-first"}, [[[1, 3], [3, 2]], [[4, 6], [6, 5]]]),
        ({"reshape": (2, 3)}, [[[1, 2, 3], [4, 5, 6]]]),
        ({"reshape": (3,)}, [[1, 2, 3], [4, 5, 6]]),
    ],
)
def test_columns_and_shapes(save, way, layout, expected):
    assert_gives(save(TABLE), expected, **layout)


@pytest.mark.parametrize(
    ("layout", "words"),
    [
        ({"columns": "szz"}, "no column 'szz' for --columns; its columns are id, Sxx, syy"),
        ({"columns": "sxy:sxx"}, "runs backwards"),
        ({"columns": "0:2"}, "from 1 to 5"),
        ({"columns": "sxx,note"}, "line 3: 'first' in column 5 (note)"),
        ({"reshape": (2, 2)}, "has 3 in each"),
        ({"reshape": (3, 3)}, "no multiple of the 9"),
        ({"reshape": (1, 1), "carry": ("id",)}, "one matrix to a row"),
        ({"row_labels": 5}, "leaves none"),
        ({"header": 9}, "below line 9"),
    ],
)
def test_options_that_do_not_fit(save, layout, words):
    assert words in refusal(save(TABLE), **layout)


def test_names(save):
    assert_gives(save("# x y\n1 2\n"), [[2]], columns="y")
    assert_gives(save("id,1,2\n7,8,9\n"), [[7, 9]], columns="id,2")
    assert_gives(save("400,410,420\n.1,.2,.3\n"), [[0.2, 0.3]], columns="410:420", header=1)
    assert_gives(save("k,K,a:b\n1,2,3\n"), [[2, 3]], columns="K,a:b")
    assert "columns 1 and 2" in refusal(save("ab,AB\n1,2\n"), columns="Ab")
    assert "their numbers" in refusal(save("1,2\n"), columns="x")
    assert_gives(f"{save(TABLE)}:sxx", [1, 4], vector=True)
    assert_gives(f"{save(TABLE)}:sxx[1:]", [4], vector=True)
    assert_gives(
        f"{save('n,k_0_0,k_0_1,k_1_0,k_1_1' + chr(10) + 'a,1,2,3,4')}:k", [[[1, 2], [3, 4]]]
    )


@settings(SEEDED, max_examples=200)
@given(
    pieces=st.lists(st.sampled_from([*CELLS, *",,,;\t \n\n\n\n012", "id", "y"]), max_size=25),
    layout=st.sampled_from(
        [{}, {"header": 1}, {"header": 0}, {"row_labels": 1}, {"columns": "x"}, {"decimal": ","}]
    ),
)
def test_any_text_is_read_or_refused_in_our_own_words(save, pieces, layout):
    assert "damaged" not in str(outcome(save("".join(pieces)), **layout))


def test_gathered_columns_in_another_letter_case(save):
    assert_gives(f"{save('K_0,K_1' + chr(10) + '1.5,2')}:k", [[1.5, 2]])


def test_an_empty_file_is_called_so_whatever_the_options(save):
    assert "is empty" in refusal(save(""), columns="x")


def test_true_and_false(save, way):
    path = save("x,ok\n1.5,TRUE\n2.5,False\n")
    assert_gives(f"{path}:ok", [1, 0])
    assert_gives(path, [[1.5], [2.5]])
    assert "write 1 and 0" in refusal(save("id,ok\na,TRUE\n"))
    assert "not a number" in refusal(save("x\n1.5\n2.5\nTRUE\n"))


def test_one_column_where_a_vector_belongs(save):
    assert_gives(save("x\n1.5\n2\n"), [1.5, 2], vector=True)


def test_text_that_is_still_being_written(save, monkeypatch):
    path, read = save("1,2\n"), body.Body.read
    monkeypatch.setattr(body.Body, "read", lambda *given: (read(*given), os.utime(path, (1, 1))))
    assert "changed while" in refusal(path)


def test_a_line_past_the_limit(save, monkeypatch):
    monkeypatch.setattr(rows, "BLOCK_CHARACTERS", 10)
    monkeypatch.setattr(rows, "LONGEST_LINE", 100)
    assert "a line of over 100 characters" in refusal(save("1," * 100))


def test_standard_input_and_pipes(cli, cli_process):
    for run in (cli, cli_process):
        done = run("inv", "-", "-", "--format", "tsv", stdin=b"a;b\n2;0\n0;0,5\n")
        assert np.loadtxt(io.StringIO(done.stdout)).tolist() == [[0.5, 0], [0, 2]]


def test_a_carried_column_keeps_its_decimal_commas(cli, save, tmp_path):
    path, out = save("angle;x\n0,50;4\n1,25;0,5\n"), tmp_path / "out.csv"
    assert cli("inv", path, out, "--reshape", "1,1", "--carry", "angle").code == 0
    assert_gives(f"{out}:angle", [0.5, 1.25])
    assert_gives(f"{out}:inverse", [[[0.25]], [[2]]])


def test_the_default_install(save, tmp_path):
    """Text in and out needs no PyArrow, and what does says so."""
    code = "import sys; sys.modules['pyarrow'] = None; from lacli.cli import main; main()"

    def run(*arguments):
        words = [sys.executable, "-P", "-c", code, "inv", *map(str, arguments)]
        return subprocess.run(words, capture_output=True, text=True)

    path = save("id,a,b,c,d\n7,4,0,0,0.5\n")
    assert run(path, tmp_path / "out.csv", "--reshape", "2,2").returncode == 0
    assert_gives(tmp_path / "out.csv", [[[0.25, 0], [0, 2]]])
    done = run(path, tmp_path / "out.parquet", "--reshape", "2,2")
    assert (done.returncode, "extra `tables`" in done.stderr) == (2, True)
