"""`python -m tests.service.measure_prompts TABLE`: the error rates of spoken prompts.

TABLE is a CSV file with the columns path and text. Each recording is held against its own text,
and against the next one in the table that differs.
"""

import sys

import pandas as pd

import biochord as bc
from biochord.service.server.prompts import check_spoken


def passes(path, text):
    try:
        check_spoken(text, [bc.read(path, modality="voice")])
    except bc.UnusableError:
        return False
    return True


if __name__ == "__main__":
    table = pd.read_csv(sys.argv[1])
    texts, refused, passed = list(table["text"]) * 2, 0, 0
    for row, (path, text) in enumerate(zip(table["path"], texts, strict=False)):
        refused += not passes(path, text)
        passed += passes(path, next(other for other in texts[row:] if other != text))
    print(f"Of {len(table)}: {refused} right readings refused, {passed} of other words passed.")
