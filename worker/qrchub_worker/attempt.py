"""One attempt at a job: run its stored spec, and return how the attempt ended."""

import logging
import time
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial

import sqlalchemy as sa

from qrchub_core.errors import HardwareError, ScienceError
from qrchub_core.numerics import cores
from qrchub_core.numerics.progress import Progress
from qrchub_core.runs.context import Parked, RunContext
from qrchub_core.runs.kind import KindSpec
from qrchub_core.runs.outcome import Outcome, points_of
from qrchub_core.runs.plan import SharedPlan, shared_plan
from qrchub_core.runs.points import Unit
from qrchub_store import arrays, documents, point_documents, rounds
from qrchub_store.attempt_ends import AttemptEnd, Deferred, Failed, HandedBack, Lost, Succeeded
from qrchub_store.attempts import Claim
from qrchub_store.database import UNAVAILABLE, Damaged, Database, DiskFull
from qrchub_store.documents import LARGE_BYTES
from qrchub_store.errors import NotFound, StaleClaim
from qrchub_store.scheduling import BATCH_SECONDS
from qrchub_store.states import FOLLOW_UP
from qrchub_worker.context import AwaitsUnits, ProgressCallback, StoredContext
from qrchub_worker.hardware.ibm import Ibm
from qrchub_worker.hardware.tracker import Tracker
from qrchub_worker.previewing import previews_of
from qrchub_worker.retry import retry

log = logging.getLogger(__name__)

Execute = Callable[[KindSpec, RunContext, Unit | None, SharedPlan | None], Outcome]

_SMALL_BYTES = 2**20


def run_attempt(
    database: Database, claim: Claim, execute: Execute, report: ProgressCallback, ibm: Ibm
) -> AttemptEnd:
    try:
        tracker = Tracker(database, claim, ibm)
        if claim.kind == FOLLOW_UP:
            tracker.clean_up()
            return Succeeded("{}")
        # While the job still waits for counts, there is no need to run it again.
        if claim.attempt > 1:
            tracker.await_counts()
        spec = _spec(database, claim.root_id)
        context_with = partial(StoredContext, database, claim, tracker)
        if claim.parent_id:
            units = _units(database, claim.parent_id, claim.round)[claim.position :][: claim.points]
            return _run_units(execute, spec, units, context_with, report)
        try:
            outcome = execute(spec, context_with(report), None, None)
        except ScienceError as error:
            # Without the hint, a corrected job would pay for the same counts again.
            return Failed(f"{error} {tracker.reuse_hint}".rstrip())
        json, point_bytes = point_documents.stored_form(outcome.result)
        previews = previews_of(outcome) if len(json) + point_bytes >= LARGE_BYTES else {}
        success = Succeeded(json, remark=outcome.remark, previews=previews, point_bytes=point_bytes)
        if sum(array.nbytes for array in outcome.arrays.values()) <= _SMALL_BYTES:
            return replace(success, small_arrays=dict(outcome.arrays))
        report(1, "storing the result")
        origin = (claim.job_id, claim.attempt)
        stage = partial(arrays.stage, database, claim.owner, outcome.arrays, *origin)
        try:
            return replace(success, staged_arrays=retry(stage, unless=(Damaged, DiskFull)))
        except DiskFull as fault:
            return Failed(f"{fault} {tracker.reuse_hint}".rstrip())
    except AwaitsUnits as parked:
        return parked.attempt_end
    except Parked as parked:
        return Deferred(parked.reason, parked.retry_seconds)
    except (ScienceError, HardwareError, Damaged) as error:
        return Failed(str(error))
    except MemoryError:
        return Failed("The worker ran out of memory. Use fewer qubits, seeds or steps.")
    except StaleClaim:
        return HandedBack()  # The claim is lost, so the store will ignore this outcome.
    except (sa.exc.SQLAlchemyError, NotFound) as error:
        log.warning("Cannot use the database: %r", error, extra=claim.for_log)
        reason = "a database operation failed; see the worker's log"
        return Lost(reason, own_fault=not isinstance(error, UNAVAILABLE))
    except Exception as error:
        log.exception("Unhandled exception", extra=claim.for_log)
        return Failed(f"Internal error (the worker's log has the traceback): {error!r}")


@lru_cache(maxsize=1)  # The units of a sweep share it, and it can hold megabytes of values.
def _spec(database: Database, job_id: str) -> KindSpec:
    with database.read() as connection:
        return documents.read_spec(connection, job_id)


_units = lru_cache(maxsize=1)(rounds.units)


def _run_units(
    execute: Execute,
    spec: KindSpec,
    units: list[Unit],
    context_with: Callable[[ProgressCallback], RunContext],
    report: ProgressCallback,
) -> Succeeded:
    """Run units until BATCH_SECONDS have passed, so that slow ones do not delay other jobs."""
    deadline, outcomes = time.monotonic() + BATCH_SECONDS, []
    plan = shared_plan(spec, context_with(report))
    with cores.running():
        for unit, part in Progress(report).over(units):
            outcomes.append(execute(spec, context_with(part), unit, plan))
            if time.monotonic() > deadline:
                break
    json = rounds.POINTS.dump_json(list(points_of(outcomes))).decode()
    return Succeeded(json, units_done=len(outcomes))
