"""Every later version must read these files, and predict what the version that wrote them did.

Never write them again. A new format gets a folder of its own.
"""

import json
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

from qrchub_core.exports.model_file import load_model
from qrchub_core.runs.local import run

FOLDER = Path(__file__).parent / "format-1"
CASES = json.loads((FOLDER / "expected.json").read_text())


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])
def test_an_old_file_gives_its_old_predictions(case):
    models = {"old": load_model(FOLDER / case["file"])}
    done = run({"kind": "predict", "model": "old", **case["spec"]}, models=models)
    # Classifiers compute in single precision.
    tolerance = 1e-4 if case["array"] == "probabilities" else 1e-7
    assert_allclose(done.arrays[case["array"]], case["expected"], atol=tolerance)
