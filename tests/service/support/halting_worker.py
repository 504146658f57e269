"""A worker's process that freezes each time that it is about to record how an attempt ended."""

import signal
import time

from qrchub.service import assembly
from qrchub_store import attempts
from qrchub_store.settings import IbmSettings, ServiceSettings
from qrchub_worker import logs
from qrchub_worker.slot import Slots
from support import scripts

if __name__ == "__main__":
    settings, finish = ServiceSettings(), attempts.finish

    def freeze_and_finish(*arguments):
        signal.raise_signal(signal.SIGSTOP)
        finish(*arguments)

    attempts.finish = freeze_and_finish
    logs.start(logs.LogSetup.of(settings, IbmSettings()))
    with (
        assembly.store(settings) as (database, broker),
        assembly.working(
            settings, database, broker, Slots(settings, IbmSettings(), scripts.execute)
        ),
    ):
        time.sleep(600)
