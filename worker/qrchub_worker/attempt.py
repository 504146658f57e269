"""One attempt at a job: from its stored spec to an ending that the worker can record."""

import logging
from collections.abc import Callable

import sqlalchemy as sa
from pydantic_core import from_json

from qrchub_core.errors import HardwareError, ScienceError
from qrchub_core.runs.context import Outcome, Parked, RunContext
from qrchub_core.specs import AnySpec, Unit, parse_spec
from qrchub_store import arrays, documents
from qrchub_store.attempts import Claim
from qrchub_store.database import Database
from qrchub_store.endings import Deferred, Ending, Failed, Lost, Succeeded
from qrchub_store.errors import Superseded
from qrchub_store.states import FOLLOW_UP
from qrchub_worker.context import AwaitsUnits, Report, StoredContext
from qrchub_worker.hardware.ibm import Ibm
from qrchub_worker.hardware.measurer import Measurer
from qrchub_worker.hardware.tracker import Tracker

log = logging.getLogger(__name__)

Execute = Callable[[AnySpec, RunContext, Unit | None], Outcome]


def run_attempt(
    database: Database, claim: Claim, execute: Execute, report: Report, ibm: Ibm
) -> Ending:
    try:
        tracker = Tracker(database, claim, ibm)
        if claim.kind == FOLLOW_UP:
            tracker.wind_up()
            return Succeeded("{}")
        # A job that is only here to ask IBM how things stand need not be replayed.
        tracker.await_counts()
        spec, unit = _read_work(database, claim)
        context = StoredContext(database, claim, report, Measurer(database, claim, tracker))
        try:
            outcome = execute(spec, context, unit)
        except ScienceError as error:
            # Else the corrected job would pay for the same counts again.
            return Failed(f"{error} {tracker.salvage}".rstrip())
        report(1, "storing the result")
        staged = arrays.stage(database, claim.owner, outcome.arrays, claim.job_id, claim.attempt)
        return Succeeded(outcome.result.model_dump_json(), staged)
    except AwaitsUnits as parked:
        return parked.ending
    except Parked as parked:
        return Deferred(parked.reason, parked.retry_seconds)
    except (ScienceError, HardwareError) as error:
        return Failed(str(error))
    except MemoryError:
        return Failed("The worker ran out of memory. Use fewer qubits, seeds or steps.")
    except (sa.exc.DBAPIError, Superseded) as error:
        log.warning("Job %s cannot use the database: %r", claim.job_id, error)
        return Lost("the database did not take its reads or writes; see the worker's log")
    except Exception as error:
        log.exception("Job %s met a bug", claim.job_id)
        return Failed(f"Internal error, traced in the worker's log: {error!r}")


def _read_work(database: Database, claim: Claim) -> tuple[AnySpec, Unit | None]:
    with database.read() as connection:
        spec = documents.read(connection, claim.parent_id or claim.job_id, "spec")
        unit = claim.parent_id and documents.read(connection, claim.job_id, "unit")
    return parse_spec(from_json(spec)), Unit.model_validate_json(unit) if unit else None
