"""Forms and the list, on a server that accepts jobs but runs none."""

import json
import re
from collections.abc import Callable, Iterator

import pytest
from playwright.sync_api import expect

from qrchub_core.runs.kind import submittable
from qrchub_core.runs.parsing import parse_spec
from qrchub_core.runs.presets import PRESETS
from support.browsing import Tab
from support.service import FEATURES, STABILITY, Service, idle_service, running_service
from support.waiting import eventually


@pytest.fixture(scope="module")
def service(new_settings) -> Iterator[Service]:
    settings = new_settings("embedded", memory_limit="4GiB")
    with running_service(settings) as working:
        working.client.run(STABILITY, tags=["trained"], progress=False)
    with idle_service(settings) as idle:
        yield idle


def test_every_preset_is_submitted_as_it_is_defined(tab: Tab, service: Service) -> None:
    tab.go("new", "New job")
    for preset in PRESETS.values():
        tab.page.get_by_role("link", name=preset.title).click()
        assert service.client.job(tab.submit()).spec == parse_spec(preset.spec)
        tab.go("new", "New job")


def test_every_kind_is_submitted_once_its_required_fields_are_filled(tab: Tab, service) -> None:
    model = next(service.client.jobs(tags=["trained"])).id
    for kind in submittable():
        tab.go(f"new/{kind}", f"New {kind} job")
        if kind in ("predict", "jacobians"):
            tab.field("model").fill(model)
            tab.field("steps").fill("2")
        elif kind == "qerc":
            tab.field("data.dataset").select_option("digits")
        elif kind == "sweep":
            tab.field("grid").fill("seed")
            tab.page.get_by_label("Value", exact=True).fill("1, 2")
        assert service.client.job(tab.submit()).detail.kind == kind


def test_each_sort_of_control_writes_its_value_and_reads_it_back(tab: Tab, service) -> None:
    page = tab.page

    def as_json() -> dict:
        tab.press("JSON")
        return json.loads(page.get_by_label("Spec as JSON").input_value())

    tab.go("new/tune", "New tune job")
    tab.field("data").select_option(label="values")
    tab.unfold()
    tab.field("data.values").fill("1, 2\n3, 4e-1")
    tab.field("data.columns").fill('"0", 1, "a, b", c d')
    tab.field("reservoir.feature_map").select_option(label="qasm")
    tab.field("reservoir.feature_map.qasm").fill("12")
    tab.field("reservoir.feature_map.mix").select_option(label="no")
    tab.field("backend.noise").select_option(label="set below")
    tab.field("backend.noise.p").fill(".01")
    tab.field("ridge").fill("auto")
    tab.field("baselines").fill("esn, ngrc")
    for name, value in {"ridge": "1e-3", "reservoir.leak": '{"low": 0.1, "high": 1}'}.items():
        page.locator('[data-path="search"]').get_by_role("button", name="Add a row").click()
        page.keyboard.type(name)
        page.keyboard.press("Tab")
        page.keyboard.type(value)
    expected = {
        "kind": "tune",
        "data": {"values": [[1, 2], [3, 0.4]], "columns": ["0", 1, "a, b", "c d"]},
        "reservoir": {"feature_map": {"qasm": "12", "mix": False}},
        "backend": {"noise": {"channel": "depolarizing", "p": 0.01}},
        "ridge": "auto",
        "baselines": ["esn", "ngrc"],
        "search": {"ridge": [0.001], "reservoir.leak": {"low": 0.1, "high": 1}},
    }
    assert as_json() == expected

    tab.press("Form")
    page.locator(".schema-form :is(input, textarea)").evaluate_all(
        "inputs => inputs.forEach(input => input.dispatchEvent(new Event('input')))"
    )
    assert as_json() == expected


def test_a_hamiltonian_is_chosen_by_name_or_typed_as_terms(tab: Tab, service: Service) -> None:
    tab.go("new/benchmark", "New benchmark job")
    tab.field("reservoir").select_option(label="spin")
    tab.field("reservoir.hamiltonian").select_option(label="xxz")
    tab.unfold()
    tab.field("reservoir.hamiltonian.anisotropy").fill("2")
    assert service.client.job(tab.submit()).spec.reservoir.hamiltonian.anisotropy == 2
    tab.page.go_back()
    tab.field("reservoir.hamiltonian").select_option(label="a list, typed below")
    terms = tab.page.get_by_label("List", exact=True)
    terms.fill("XX, 0.3\nIZ, 0.5")
    tab.unfold()
    tab.field("reservoir.observables").fill("probabilities")
    for view in ("JSON", "Form"):
        tab.press(view)
    expect(terms).to_have_value("XX, 0.3\nIZ, 0.5")
    reservoir = service.client.job(tab.submit()).spec.reservoir
    assert reservoir.hamiltonian == (("XX", 0.3), ("IZ", 0.5))
    assert reservoir.observables == "probabilities"


def test_a_grid_with_two_rows_of_one_name_is_not_sent_as_one(tab: Tab, service) -> None:
    tab.go("new/sweep", "New sweep job")
    grid, before = tab.page.locator('[data-path="grid"]'), next(service.client.jobs()).id
    grid.get_by_role("button", name="Add a row").click()
    for row, values in enumerate(("1, 2", "5")):
        grid.get_by_label("Name", exact=True).nth(row).fill("seed")
        grid.get_by_label("Value", exact=True).nth(row).fill(values)
    tab.press("Submit job")
    expect(grid.get_by_text("seed has two rows")).to_be_visible()
    assert next(service.client.jobs()).id == before
    grid.get_by_role("button", name="Remove").last.click()
    assert service.client.job(tab.submit()).spec.grid == {"seed": [1, 2]}


def test_a_column_typed_as_it_is_listed_is_that_column(tab: Tab, service, tmp_path) -> None:
    (tmp_path / "bare.dat").write_text("\n".join(f"{n % 7} {n % 5} {n % 3}" for n in range(50)))
    dataset = service.client.upload(tmp_path / "bare.dat")
    tab.go(f"new/features?dataset={dataset.id}", "New features job")
    listed = tab.page.get_by_text("Columns: ").inner_text().removeprefix("Columns: ")
    tab.field("data.columns").fill(listed)
    assert service.client.job(tab.submit()).spec.data.columns == dataset.columns


def test_an_error_unfolds_its_field_and_the_draft_outlasts_a_reload(tab: Tab) -> None:
    tab.go("new/forecast", "New forecast job")
    tab.press("JSON")
    spec = {"kind": "forecast", "data": {"system": "lorenz63"}, "events": {"threshold": "high"}}
    tab.page.get_by_label("Spec as JSON").fill(json.dumps(spec))
    tab.press("Form")
    expect(tab.field("events.threshold")).to_have_accessible_description(re.compile("valid number"))
    tab.page.reload()
    expect(tab.field("events.threshold")).to_have_value("high")

    tab.field("events").select_option(label="not set")
    fold = tab.page.get_by_text("feature map, uploads")
    fold.click()
    tab.field("reservoir.uploads").fill("99")
    tab.page.locator("details[open] > summary").click()
    tab.press("Submit job")
    expect(tab.field("reservoir.uploads")).to_be_focused()


def test_the_estimate_prices_hardware(tab: Tab, service: Service) -> None:
    spec = FEATURES | {"backend": {"name": "external", "shots": 1234}}
    tab.go("new/features", "New features job")
    tab.press("JSON")
    tab.page.get_by_label("Spec as JSON").fill(json.dumps(spec))
    shots = tab.page.locator(".ledger div", has_text="Shots in all").locator("dd")
    expect(shots).to_have_text(f"{service.client.estimate(spec).shots:,}")


def test_the_estimate_gives_time_and_memory_also_with_a_refusal(tab: Tab, service) -> None:
    def shown(label: str) -> tuple[float, str]:
        text = tab.page.locator(".ledger div", has_text=label).first.locator("dd").inner_text()
        _, number, unit = text.split()
        return float(number), unit

    spec = {"kind": "forecast", "data": {"system": "lorenz63"}, "train_steps": 10**6, "seeds": 300}
    noise = {"noise": {"channel": "depolarizing", "p": 0.01}}
    spec |= {"reservoir": {"qubits": 8, "architecture": "recurrent"}, "backend": noise}
    found = service.client.estimate(spec)
    tab.go("new/forecast", "New forecast job")
    tab.press("JSON")
    tab.page.get_by_label("Spec as JSON").fill(json.dumps(spec))
    expect(tab.page.locator("aside .notice.error")).to_have_text(found.refusals[0].message)
    assert shown("Time") == (pytest.approx(found.seconds / 86_400, abs=0.05), "days")
    size, unit = shown("Memory")
    assert size * {"MiB": 2**20, "GiB": 2**30}[unit] == pytest.approx(found.memory_bytes, rel=0.01)


def test_the_list_filters_pages_and_follows_changes_by_keyboard(tab: Tab, service) -> None:
    page, names = tab.page, tab.page.locator(".title a:first-child")
    jobs = [service.client.submit(FEATURES, name=f"n{n}", tags=["many"]) for n in range(52)]
    page.reload()
    expect(names).to_have_text([f"n{n}" for n in range(51, 1, -1)])
    # At once, since a link of the unfiltered list would drop the filter.
    page.get_by_label("Tags").fill("many")
    page.get_by_role("link", name="Older").press("Enter")
    expect(names).to_have_text(["n1", "n0"])
    assert "tags=many" in page.url

    names.last.focus()
    jobs[0].cancel()
    expect(page.locator(".status .state")).to_have_text(["Queued", "Cancelled"])
    expect(names.last).to_be_focused()

    page.get_by_label("State").select_option("cancelled")
    page.reload()
    expect(names).to_have_text(["n0"])
    page.get_by_label("Search").fill("absent")
    expect(page.get_by_text("No job matches")).to_be_visible()


def held_back(tab: Tab, pattern: str, action: Callable[[], object]) -> Callable[[], None]:
    """The server answers the next such request at once. The function passes that answer on."""
    held = []
    tab.page.route(
        pattern, lambda route: route.continue_() if held else held.append((route, route.fetch()))
    )
    action()
    eventually(lambda: tab.page.evaluate("true") and held)  # Routes are handled during calls.
    ((route, response),) = held
    return lambda: route.fulfill(response=response)


def test_a_view_that_is_being_left_takes_no_second_click(tab: Tab, service: Service) -> None:
    job = service.client.submit(FEATURES, name="twice", tags=["twice"]).cancel()
    tab.go(f"jobs/{job.id}", "twice")
    answer = held_back(tab, "**/outline", lambda: tab.press("Retry"))
    tab.page.locator("button", has_text="Retry").click(force=True)
    answer()
    expect(tab.page.locator(".meta .state")).to_have_text("Queued")
    assert sum(url.endswith("/retry") for url in tab.requests) == 1


def test_a_late_answer_neither_undoes_a_change_nor_leads_away(tab: Tab, service: Service) -> None:
    job = service.client.submit(FEATURES, name="old").cancel()
    tab.go(f"jobs/{job.id}", "old")
    answer_sharing = held_back(tab, "**/outline", lambda: tab.press("Share"))
    sharing = tab.page.locator("button[aria-busy]").element_handle()
    tab.press("Rename or tag")
    tab.page.get_by_label("Job name").fill("new")
    tab.press("Save")
    expect(tab.title).to_have_text("new")
    answer_sharing()
    tab.page.wait_for_function("button => !button.ariaBusy", arg=sharing)
    assert tab.title.inner_text() == "new"

    answer_retry = held_back(tab, "**/retry", lambda: tab.press("Retry"))
    retrying = tab.page.locator("button[aria-busy]").element_handle()
    tab.go("lab", "Lab")
    answer_retry()
    tab.page.wait_for_function("button => !button.ariaBusy", arg=retrying)
    assert tab.page.url.endswith("#/lab")
