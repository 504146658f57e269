"""Verdicts, reports and the display in notebooks."""

import base64
import re
from html.parser import HTMLParser

import pytest

from qrchub_core.runs.context import Outcome
from qrchub_core.specs.fitting import Difference
from qrchub_core.summaries.facts import facts
from support.outcomes import SPECS

MARKUP = '<script>alert(1)</script>"><img src=//elsewhere>'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.text += text


@pytest.mark.parametrize("name", SPECS)
def test_every_result_has_a_short_verdict_and_facts(name, outcome):
    job = outcome(name)
    assert 1 <= len(re.findall(r"\.(?: |$)", job.verdict)) <= 3
    assert "succeeded" not in job.verdict
    assert not re.search(r"\b(None|nan)\b", " ".join([job.verdict, *facts(job.result).values()]))
    assert job.verdict in Page(job.result._repr_html_()).text
    assert ("measured on" in job.verdict) == (job.result.hardware is not None)


@pytest.mark.parametrize(
    ("low", "high", "words"),
    [
        (1, 2, "on average, ahead of the persistence and linear baselines"),
        (-1, 2, "not clearly ahead of the linear baseline"),
        (-2, -1, "behind the linear baseline"),
    ],
)
def test_the_verdict_claims_no_more_than_the_intervals(low, high, words, outcome):
    result = outcome("forecast").result
    gains = [Difference(mean=1, low=1, high=1), Difference(mean=0, low=low, high=high)]
    baselines = [
        baseline.model_copy(update={"vpt_difference": gain})
        for baseline, gain in zip(result.baselines, gains, strict=True)
    ]
    assert words in Outcome(result.model_copy(update={"baselines": baselines})).verdict


@pytest.mark.parametrize(
    ("leading", "words"),
    [(0.9, "is chaotic"), (0.02, "is not clearly chaotic"), (-0.9, "is not chaotic")],
)
def test_chaos_is_claimed_only_beyond_three_errors(leading, words, outcome):
    spectrum = {"exponents": [leading], "exponent_errors": [0.01]}
    assert words in Outcome(outcome("stability").result.model_copy(update=spectrum)).verdict


def test_a_report_is_self_contained_and_shows_markup_as_text(outcome, tmp_path):
    job = outcome("regression")
    model = job.result.model.model_copy(update={"targets": [MARKUP[:25]]})
    result = job.result.model_copy(update={"model": model, "warnings": [MARKUP]})
    page = Page(Outcome(result, job.arrays).report(tmp_path / "r.html").read_text("utf-8"))
    assert MARKUP in page.text and job.verdict in page.text
    assert "script" not in dict(page.tags)
    links = [
        value for _, each in page.tags for name, value in each.items() if name in ("src", "href")
    ]
    assert all(link.startswith("data:") for link in links)
    images = [each for tag, each in page.tags if tag == "img"]
    assert len(images) == len(job.figures()) and MARKUP[:25] in images[1]["alt"]
    assert b"&lt;script&gt;" in base64.b64decode(images[0]["src"].partition(",")[2])


def test_a_notebook_shows_an_outcome_and_its_plot(outcome):
    job = outcome("diagnostics")
    assert [tag for tag, _ in Page(job._repr_html_()).tags].count("img") == 1
    assert job.plot()._repr_png_()[0].startswith(b"\x89PNG")
