"""The entry point of the `qrchub` command. It loads little, since each slot imports it too."""

import gc


def collect_garbage_rarely() -> None:
    # Imports create most of this process's objects, and none of them is garbage. Scanning them
    # repeatedly would take a sixth of the time of starting a service, and of exiting.
    gc.freeze()
    gc.set_threshold(50_000)


def main() -> None:
    gc.disable()
    from qrchub import cli

    collect_garbage_rarely()
    gc.enable()
    try:
        cli.main()
    finally:
        gc.freeze()


if __name__ == "__main__":
    main()
