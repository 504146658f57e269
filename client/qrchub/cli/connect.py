"""Which server a command talks to."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from qrchub.cli.output import note
from qrchub.client import Client
from qrchub.data_dir import DataDir, LocalServer
from qrchub.environment import read_settings
from qrchub.installation import require_full_install
from qrchub_store.settings import ClientSettings, IbmSettings, ServiceSettings


@dataclass(frozen=True)
class ConnectedServer:
    client: Client
    jobs_end_with_command: bool
    own_server: bool = False
    """Whether this command started it."""


@contextmanager
def connect(*, to_submit: bool = False) -> Iterator[ConnectedServer]:
    """QRCHUB_URL, or else the running local server, or else a temporary one."""
    settings = read_settings(ClientSettings)
    with ExitStack() as stack:
        if settings.url:
            yield ConnectedServer(stack.enter_context(Client()), jobs_end_with_command=False)
        else:
            local, own = _local_server(DataDir(settings.data_dir), to_submit, stack)
            # Without a URL, the client finds the local server again after a restart.
            client = Client(local.url, local.token) if local.temporary else Client()
            yield ConnectedServer(stack.enter_context(client), local.temporary, own)


def _local_server(
    directory: DataDir, to_submit: bool, stack: ExitStack
) -> tuple[LocalServer, bool]:
    """The server, and whether it had to be started."""
    told = False
    while True:
        running = directory.running_server()
        if running and not (running.temporary and to_submit):
            return running, False
        if running and not told:
            note("Waiting for another qrchub command. `qrchub serve` lets jobs run in parallel.")
            told = True

        require_full_install("Working without a server")
        from qrchub.service.first_start import compiling_ahead
        from qrchub_worker.slot import Slots

        settings, slots = read_settings(ServiceSettings), None
        if to_submit and not running and not settings.shared:
            stack.enter_context(compiling_ahead(settings))
            slots = Slots(settings, read_settings(IbmSettings))
            slots.first.start()
            stack.callback(slots.first.kill)
        from qrchub.service import assembly  # Imported while those processes start.

        runs: assembly.Runs = "new jobs" if to_submit else "no jobs"
        temporary = assembly.server(settings, runs=runs, slots=slots)
        try:
            return stack.enter_context(temporary), True
        except assembly.DataDirBusy:
            continue
