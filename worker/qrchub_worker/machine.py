"""What a worker may use of the machine that it runs on."""

import socket
from pathlib import Path

import psutil
from celery.utils.sysinfo import cpu_budget

from qrchub_store.scheduling import Room
from qrchub_store.settings import ServiceSettings

_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


def room_for(worker_id: str, settings: ServiceSettings, after_number: int) -> Room:
    """Workers that may each use a whole machine share it, also from separate containers.

    One that has been given a number of cores, in any way, has those to itself.
    """
    usable: int = cpu_budget(use_cgroup_quota=True).count
    machine = worker_id
    if settings.shared and settings.cores is None and usable == psutil.cpu_count():
        machine = _BOOT_ID.read_text().strip() if _BOOT_ID.exists() else socket.gethostname()
    return Room(machine, settings.cores or usable, settings.memory_limit, after_number)
