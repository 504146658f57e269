"""The report of a `stability` job."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice, zip_longest
from operator import attrgetter
from typing import Any

from qrchub_core.kinds.forecast.figures import forecast_charts
from qrchub_core.kinds.forecast.report import ForecastReport
from qrchub_core.kinds.stability.figures import detail_charts, spectrum_chart
from qrchub_core.kinds.stability.finding import dynamics_finding, interval_text
from qrchub_core.kinds.stability.held_views import (
    held_charts,
    held_listing,
    held_sentence,
    held_tables,
)
from qrchub_core.kinds.stability.spec import StabilityResult
from qrchub_core.kinds.stability.sweep_figures import (
    SYNCHRONISATION,
    common_rate_unit,
    exponent_charts,
    synchronisation_regions,
)
from qrchub_core.kinds.stability.tables import stability_tables
from qrchub_core.reporting.chart import Chart
from qrchub_core.reporting.circuit_diagram import model_diagram
from qrchub_core.reporting.finding import Finding
from qrchub_core.reporting.listing import Listing
from qrchub_core.reporting.measure import Measure
from qrchub_core.reporting.models import learned_nothing
from qrchub_core.reporting.sweep_layout import Regions, SweepLayout
from qrchub_core.reporting.tidy import Tables
from qrchub_core.reporting.wording import (
    STANDARD_ERROR,
    Named,
    counted,
    explained,
    rate_unit,
    text,
    with_error,
)


class StabilityReport(ForecastReport[StabilityResult]):
    sweep_lists = frozenset(
        {"exponents", "model_exponents", "model_exponent_errors", "reservoir_exponents"}
        | {"spurious", "reference.exponents"}
    )

    def finding(self) -> Finding | None:
        return dynamics_finding(self.result)

    def sentences(self) -> list[str]:
        result, evidence = self.result, self.result.evidence
        held = [held_sentence(result.at)] if result.at else []
        if evidence and evidence.advice:
            unknown = f"It is undetermined whether the system is chaotic: {evidence.reason}."
            failed = [result.verdict.summary] * (result.verdict.condition == "i")
            return [
                unknown,
                *failed,
                *held,
                evidence.advice,
                *learned_nothing(result.one_step_nmse),
                self.skill(),
            ]
        return [_dynamics(result), *held, self.skill(), result.verdict.summary]

    def facts(self) -> Named:
        result = self.result
        unit, reference, echo = rate_unit(result.model), result.reference, result.echo_state
        dimension = with_error(result.kaplan_yorke, result.kaplan_yorke_error)
        dimension = explained(dimension, STANDARD_ERROR) or "undefined"
        if reference and reference.kaplan_yorke is not None:
            dimension += f"; from the {reference.label}: {text(reference.kaplan_yorke)}"
        named: Named = {"Dynamics": result.dynamics}
        if False in result.spurious:
            place = result.spurious.index(False)
            leading = with_error(result.exponents[place], result.exponent_errors[place])
            named["Leading exponent"] = explained(f"{leading} {unit}", STANDARD_ERROR)
        if result.dynamics != "undetermined" and result.exponents_omitted:
            named["Further exponents"] = f"not stated: {result.exponents_omitted}"
        converge = "converge" if echo.converges else "do not converge"
        pace = "at once" if echo.rate == -math.inf else f"at {text(echo.rate)} {unit}"
        instant = " (it forgets its state in one step)" * (result.max_cle == -math.inf)
        return named | {
            "Kaplan-Yorke dimension": dimension,
            **super().facts(),
            "Largest CLE": text(result.max_cle) + (instant or f" {unit}"),
            "Synchronisation": SYNCHRONISATION[result.verdict.condition],
            "Echo state": f"two driven states {converge}, {pace}",
        }

    def headline(self) -> Named:
        return {
            "Dynamics": self.result.dynamics,
            **{f"λ{n}": value for n, value in enumerate(self.result.exponents[:3], 1)},
            "Dimension": self.result.kaplan_yorke,
            "Max CLE": self.result.max_cle,
            **self.valid_time_cells(),
            "Sync": self.result.verdict.condition,
        }

    def listings(self) -> Iterator[Listing]:
        result = self.result
        reference, exponent = result.reference, f"Exponent, {rate_unit(result.model)}"
        inferred = map(with_error, result.exponents, result.exponent_errors)
        true = map(with_error, reference.exponents, reference.errors) if reference else ()
        notes = ["spurious" if spurious else None for spurious in result.spurious]
        flagged = zip(result.reservoir_exponents, result.like_conditional, strict=True)
        in_reservoir = [f"{text(v)} (conditional?)" if doubtful else v for v, doubtful in flagged]
        origin = reference.label if reference else "equations"
        rows = zip_longest(inferred, true, in_reservoir, notes)
        yield Listing.of(
            [exponent, "Inferred", f"From the {origin}", "In reservoir space", "Note"],
            ([f"λ{n}", *row] for n, row in enumerate(rows, 1)),
        ).explaining(STANDARD_ERROR)
        if not result.exponents and (along := result.along_data):
            each = enumerate(map(with_error, along.exponents, along.errors), 1)
            headings = [exponent, "Model, along the data"]
            listing = Listing.of(headings, ([f"λ{n}", cell] for n, cell in each))
            yield listing.explaining(STANDARD_ERROR)
        if result.at:
            yield held_listing(result.at)
        if covariant := result.covariant:
            yield Listing.of(
                ["Angle between subspaces", "Mean, °", "From the equations", "Distance, °"],
                ([a.between, a.mean, a.reference_mean, a.distance] for a in covariant.angles),
            )
        yield from super().listings()

    def tables(self) -> Tables:
        return super().tables() | stability_tables(self) | held_tables(self)

    def charts(self) -> Iterator[Chart]:
        yield from held_charts(self.result, self.arrays)
        yield spectrum_chart(self.result)
        yield from forecast_charts(self.result, self.arrays)
        yield from detail_charts(self.result, self.arrays)
        yield from model_diagram(self.result.model)

    @classmethod
    def measures(cls, results: Sequence[Any]) -> list[Measure]:
        dimension = attrgetter("kaplan_yorke"), attrgetter("kaplan_yorke_error")
        return [
            *super().measures(results),
            Measure("max_cle", "Largest CLE", lambda r: r.max_cle, unit=common_rate_unit(results)),
            Measure("dimension", "Kaplan-Yorke dimension", *dimension, spread_name=STANDARD_ERROR),
        ]

    @classmethod
    def sweep_sentences(cls, results: Sequence[Any]) -> list[str]:
        conditions = [result.verdict.condition for result in results]
        return [
            f"The reservoir synchronises at {len(results) - conditions.count('i'):,} of "
            f"{counted(len(results), 'point')}, and is known to do so differentiably at "
            f"{conditions.count('iii'):,}."
        ]

    @classmethod
    def sweep_charts(cls, layout: SweepLayout) -> Iterator[Chart]:
        return exponent_charts(layout)

    @classmethod
    def sweep_regions(cls, layout: SweepLayout) -> Regions | None:
        return synchronisation_regions(layout)


def _dynamics(result: StabilityResult) -> str:
    unit, evidence = rate_unit(result.model), result.evidence
    if not evidence:
        own = map(with_error, result.model_exponents, result.model_exponent_errors)
        leading = [explained(f"{each} {unit}", STANDARD_ERROR) for each in islice(own, 1)]
        subject = f"This result, whose model has λ₁ = {leading[0]}," if leading else "This result"
        return f"{subject} has no verdict on the system: run it again."
    if not evidence.interval:
        return "The system is regular, not chaotic: the recording repeats itself or comes to rest."
    if result.dynamics == "regular":
        most = max(0.0, evidence.interval[1])
        bound = f"at most {text(most, 2)} {unit}" if most else "negative"
        return (
            f"The system is regular, not chaotic: λ₁ is {bound}, and forecasts stay accurate far "
            "ahead, which rules out noise."
        )
    true = result.reference
    beside = f"; {text(true.exponents[0])} from the {true.label}" if true else ""
    ensemble, attractor = result.ensemble, "matches the data's"
    if not evidence.attractor_matches:
        attractor = "does not match the data's"
    elif ensemble.kept < ensemble.size:
        attractor += f" in {ensemble.kept} of {ensemble.size} members"
    return (
        f"The system is chaotic: λ₁ = {with_error(result.exponents[0], result.exponent_errors[0])} "
        f"{unit} (± {STANDARD_ERROR}; {interval_text(evidence.interval)}{beside}), linear noise is "
        "ruled out, forecast errors grow at the rate λ₁, and the model's own attractor "
        f"{attractor}."
    )
