"""The examples in the documentation, run as a reader would run them.

The `sh` blocks of a page run in order, in a folder that holds a copy of sample_data/. Lines that
install something belong in `bash` blocks, which are not run.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import scipy.linalg

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    text = (ROOT / page).read_text(encoding="utf-8")
    found = re.findall(rf"^ *```{language}\n(.*?)^ *```$", text, re.DOTALL | re.MULTILINE)
    assert found, f"{page} has no {language} block"
    return found


@pytest.fixture
def shell(tmp_path, lacli_command):
    shutil.copytree(ROOT / "sample_data", tmp_path / "sample_data")
    programs = tmp_path / ".bin"
    programs.mkdir()
    for name, words in {"lacli": lacli_command, "python": [sys.executable]}.items():
        (programs / name).write_text(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n')
        (programs / name).chmod(0o755)

    def run(script, *, succeeds=True):
        done = subprocess.run(
            ["bash", "-e", "-o", "pipefail", "-c", script],
            cwd=tmp_path,
            env=os.environ | {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=300,
        )
        if succeeds is not None:
            assert (done.returncode == 0) == succeeds, f"{script}\n{done.stdout}\n{done.stderr}"
        return done.returncode == 0

    return run


@pytest.mark.parametrize(
    "page",
    ["README.md"]
    + [f"docs/{x}.md" for x in ("recipes", "checks", "functions", "formulas", "plots")]
    + [f"docs/{x}.md" for x in ("inputs", "outputs", "names", "tables")],
)
def test_shell_examples(shell, page):
    for script in blocks(page, "sh"):
        shell(script)


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md"])
def test_the_output_that_is_shown_is_real(shell, tmp_path, page):
    """A `text` block holds consecutive lines of what the block before it prints."""
    text = (ROOT / page).read_text(encoding="utf-8")
    pattern = r"^```(sh|python)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?"
    for language, code, shown in re.findall(pattern, text, re.DOTALL | re.MULTILINE):
        script = code if language == "sh" else f"python -c {shlex.quote(code)}\n"
        shell(f"{{\n{script}}} > printed.txt")
        printed = (tmp_path / "printed.txt").read_text(encoding="utf-8")
        assert " ".join(shown.split()) in " ".join(printed.split())


def test_the_table_of_names_has_real_ones(cli):
    text = (ROOT / "docs/names.md").read_text(encoding="utf-8").split("## Where")[0]
    rows = re.findall(r"^\| `(.*?)` \|(.*?)\|(.*?)\|", text, re.MULTILINE)
    assert len(rows) > 30
    for ours, in_numpy, in_scipy in rows:
        usage = cli(ours.split()[0], "--help")
        assert usage.code == 0
        assert all(flag in usage.stdout for flag in re.findall(r"--\w+", ours))
        for module, names in (np.linalg, in_numpy), (scipy.linalg, in_scipy):
            assert all(hasattr(module, name) for name in re.findall(r"(?:^ |, )`(\w+)", names))


def test_the_python_example_of_formulas():
    for code in blocks("docs/formulas.md", "python"):
        exec(code, found := {})
        assert not found["result"].info.any()


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
def test_the_makefile_builds_once_and_stops_at_a_bad_stack(shell, tmp_path):
    (tmp_path / "Makefile").write_text(*blocks("docs/recipes.md", "make"))
    shell("make")
    assert len(list(tmp_path.glob("build/*.ok"))) == 3
    shell("make --question")
    shell("make STACKS=failing", succeeds=False)
    assert [path.name for path in tmp_path.glob("build/failing*")] == ["failing.svd.h5"]


def test_the_github_job_passes_good_data_and_reports_bad(shell, tmp_path):
    (job,) = blocks("docs/recipes.md", "yaml")
    steps = re.findall(r"- run: (?!pip )(.*)\n(?: +if: (.*))?", job)

    def run_job():
        """After a failure, GitHub runs only the steps whose `if` allows it."""
        shutil.rmtree(tmp_path / "reports", ignore_errors=True)
        passed = True
        for script, condition in steps:
            if passed or condition == "${{ !cancelled() }}":
                passed &= shell(script, succeeds=None)
        return passed, {path.name for path in (tmp_path / "reports").iterdir()}

    reports = {"factors.png", "check.xml", "verify.xml"}
    assert run_job() == (True, reports)
    np.save(tmp_path / "sample_data/covariances.npy", -np.eye(3))
    assert run_job() == (False, reports)
    assert "leading minor 1" in ElementTree.parse(tmp_path / "reports/check.xml").findtext(
        ".//failure"
    )
