"""What a worker may use of the machine that it runs on."""

import socket
from pathlib import Path

import psutil
from celery.utils.sysinfo import cpu_budget

from qrchub_core.numerics.speed import measured_speed
from qrchub_store.scheduling import Capacity
from qrchub_store.settings import ServiceSettings

_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


def capacity_of(worker_id: str, settings: ServiceSettings, after_number: int) -> Capacity:
    """Workers that may use every core of a machine share it, also from separate containers.

    A worker that is limited to a number of cores does not share them.
    """
    usable: int = cpu_budget(use_cgroup_quota=True).count
    machine = worker_id
    if settings.shared and settings.cores is None and usable == psutil.cpu_count():
        machine = _BOOT_ID.read_text().strip() if _BOOT_ID.exists() else socket.gethostname()
    speed = measured_speed() if settings.shared else None
    return Capacity(machine, settings.cores or usable, settings.memory_limit, after_number, speed)
