import csv

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from biochord.datasets.tables import escape, unescape, write_csv
from biochord.errors import InputError


def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    ids = ["=1+1", "@x", "-2+3", "001", "-5", None]
    frame = pd.DataFrame({"id": ids, "kind": pd.Categorical(ids), "=x": [-1.5] * 5 + [np.nan]})
    write_csv(frame, tmp_path / "a.csv")
    header, *rows = csv.reader((tmp_path / "a.csv").read_text().splitlines())
    assert header == ["id", "kind", "'=x"]
    assert [row[0] for row in rows] == ["'=1+1", "'@x", "'-2+3", "001", "-5", ""]
    assert (rows[0], rows[-1]) == (["'=1+1", "'=1+1", "-1.5"], ["", "", ""])
    assert frame["id"][0] == "=1+1"


@settings(derandomize=True, database=None, deadline=None)
@given(st.text("'=+-@\t 1a.", max_size=5))
def test_escaping_is_undone(text):
    assert unescape(escape(text)) == text


def test_a_failed_write_leaves_the_old_file(tmp_path):
    class Interrupts:
        def __str__(self):
            raise KeyboardInterrupt

    (tmp_path / "a.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_csv(pd.DataFrame({"a": [Interrupts()]}), tmp_path / "a.csv")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
    with pytest.raises(InputError, match="Cannot write"):
        write_csv(pd.DataFrame(), tmp_path / "a.csv" / "b.csv")
