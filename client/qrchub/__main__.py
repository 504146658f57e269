"""The entry point of the `qrchub` command. It loads little, since each slot imports it too."""

import gc
import os
import sys


def collect_garbage_rarely() -> None:
    # Imports create most of this process's objects, and none of them is garbage. Scanning them
    # repeatedly would take a sixth of the time of starting a service, and of exiting.
    gc.freeze()
    gc.set_threshold(50_000)


def main() -> None:
    gc.disable()
    # Two optional parts of libraries, which would take a tenth of a command's time to load.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    sys.modules["httpx._main"] = None  # type: ignore[assignment]
    from qrchub import cli

    collect_garbage_rarely()
    gc.enable()
    try:
        cli.main()
    finally:
        gc.freeze()


if __name__ == "__main__":
    main()
