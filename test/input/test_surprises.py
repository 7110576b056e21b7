"""Where an input runs, but not as its writer may think, the command says so."""

import numpy as np
import pytest

from input.documents import annotated, document

PIXELS = np.arange(8, dtype=np.float32).reshape(4, 2)


def pattern(array):
    edges = {"Source_Param1": [4, 0, 0, 4], "Source_Param2": [0, 2, 0, 2]}
    return {"Source_Type": "pattern", "Source_Pattern": {"Data": array}, **edges}


# What is said, a change that causes it, and a similar one that does not.
SURPRISES = [
    ("read as it is stored", pattern(annotated(PIXELS)), pattern(annotated(PIXELS, "F"))),
    ("read as it is stored", pattern(annotated(PIXELS)), pattern(annotated(PIXELS.T[..., None]))),
    ("Step gives", {"Domain_Step": [2] * 3, "Domain_LengthUnit": 1}, {"Domain_Step": [2] * 3}),
]


@pytest.mark.parametrize(("words", "odd", "usual"), SURPRISES)
def test_only_the_odd_input_gets_the_message(attempt, words, odd, usual):
    assert words in attempt(document(odd)).stderr
    assert not attempt(document(usual)).stderr


def test_a_dotted_key_beside_its_twin(attempt, refusal):
    assert "given twice" in refusal(document() | {"Session.Photons": 5})
    assert not attempt(document() | {"Session.Photons": 200}).stderr
