"""A worker with its broker and repair loop, running scripts in place of real jobs."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from qrchub.service import assembly
from qrchub_store import views
from qrchub_store.database import Database
from qrchub_store.records import JobDetail
from qrchub_store.settings import IbmSettings, ServiceSettings
from qrchub_worker.slot import Slots
from support import scripts, steps
from support.waiting import eventually


@dataclass(frozen=True)
class ScriptedWorker:
    database: Database

    def submit(self, script: str, folder: Path | str = "none", **more) -> str:
        return steps.submit(self.database, "ada", script, folder, **more)

    def job(self, job_id: str) -> JobDetail:
        return views.detail(self.database, "ada", job_id)

    def ended(self, job_id: str) -> JobDetail:
        eventually(lambda: views.has_ended(self.database, "ada", job_id))
        return self.job(job_id)

    def warnings(self, job_id: str) -> list[str]:
        job = self.ended(job_id)
        assert job.result, job.error
        return list(job.result["warnings"])

    def blocked_process(self, job_id: str) -> int:
        eventually(lambda: self.job(job_id).progress.stage.startswith("blocked"))
        return int(self.job(job_id).progress.stage.split()[-1])


@contextmanager
def scripted_worker(settings: ServiceSettings) -> Iterator[ScriptedWorker]:
    with (
        assembly.store(settings) as (database, broker),
        assembly.working(
            settings, database, broker, Slots(settings, IbmSettings(), scripts.execute)
        ),
    ):
        steps.add_members(database)
        yield ScriptedWorker(database)


if __name__ == "__main__":
    with scripted_worker(ServiceSettings()) as rig:
        print(rig.blocked_process(rig.submit("spin")), flush=True)
        time.sleep(300)
