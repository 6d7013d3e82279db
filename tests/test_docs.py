"""The examples and links in the README, the docs and the docstrings work."""

import doctest
import pkgutil
import re
import shlex
from importlib import import_module
from inspect import ismodule
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
import typer

import biochord as bc
from biochord.cli.app import app
from biochord.registry import MODALITIES

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
MODULES = [
    module.name
    for module in pkgutil.walk_packages(bc.__path__, "biochord.")
    if ">>>" in Path(module.module_finder.find_spec(module.name).origin).read_text("utf-8")
]


def blocks(page, language):
    return re.findall(rf"^```(?:{language})\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def name(page):
    return page.relative_to(ROOT).as_posix()


@pytest.fixture(autouse=True)
def _a_new_users_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("BIOCHORD_DATA", raising=False)
    monkeypatch.setattr(MODALITIES, "_registered", {})
    yield
    plt.close("all")


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=name)
def test_python_examples_run(page):
    namespace = {"__name__": "example"}
    for code in blocks(page, "python"):
        exec(compile(code, name(page), "exec"), namespace)  # noqa: S102


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "py")], ids=name)
def test_examples_that_need_your_files_use_names_that_exist(page):
    for code in blocks(page, "py"):
        compile(code, name(page), "exec")
        for path in re.findall(r"\bbc((?:\.\w+)+)", code):
            found = bc
            for part in path.split(".")[1:]:
                found = getattr(found, part)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "sh|bash")], ids=name)
def test_shell_examples_use_commands_and_options_that_exist(page):
    commands = typer.main.get_command(app).commands
    script = "".join(blocks(page, "sh|bash")).replace("\\\n", " ")
    for line in re.findall(r"^biochord (.*)", script, re.M):
        command, *words = shlex.split(line, comments=True)
        known = {o for p in commands[command].params for o in (*p.opts, *p.secondary_opts)}
        assert {word.split("=")[0] for word in words if word[:2] == "--"} <= known | {"--help"}


# `mkdocs build --strict` checks the links within docs/, and none from outside it.
@pytest.mark.parametrize("page", [*ROOT.glob("*.md"), *ROOT.glob("examples/*/*.md")], ids=name)
def test_links_from_outside_the_site_reach_a_file_and_its_heading(page):
    for path, anchor in re.findall(r"\]\(([^):#]+)#?([\w-]*)\)", page.read_text("utf-8")):
        target = page.parent / path
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in {re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings}


def test_pages_that_code_and_notebooks_name_exist():
    files = [*ROOT.glob("notebooks/*.ipynb")]
    for folder in ("biochord", "examples", "tests"):
        files += (ROOT / folder).rglob("*.py")
    named = {p for file in files for p in re.findall(r"docs/[\w/-]+\.md", file.read_text("utf-8"))}
    assert named
    assert not {page for page in named if not (ROOT / page).exists()}


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_source_files_that_a_page_names_exist(page):
    named = re.findall(
        r"\b(?<![/.])(?:biochord|examples|notebooks)/[\w/.-]+", page.read_text("utf-8")
    )
    assert not [path for path in named if not (ROOT / path).exists()]


def test_the_api_page_lists_every_public_name_without_a_build():
    written = (ROOT / "docs/api.md").read_text("utf-8").partition(":::")[0]
    names = [public for public in bc.__all__ if not ismodule(getattr(bc, public))]
    assert not [public for public in names if f"`{public}`" not in written]


@pytest.mark.parametrize("module", MODULES)
def test_docstring_examples_give_what_they_show(module):
    result = doctest.testmod(import_module(module), extraglobs={"np": np, "bc": bc})
    assert result.attempted
    assert not result.failed
