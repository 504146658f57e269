"""Keep a process to loopback. Python loads this file at start-up if its folder is on PYTHONPATH."""

import os
import sys

_LOOPBACK = (None, "", "127.0.0.1", "::1", "localhost")


def _refuse_other_hosts(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.sendmsg"):
        host = arguments[1][0] if isinstance(arguments[1], tuple) else None
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    else:
        return
    if host not in _LOOPBACK and (log := os.environ.get("BLOCKED_HOSTS_LOG")):
        with open(log, "a") as file:  # noqa: PTH123
            print(host, file=file)
        raise PermissionError(f"tests may not reach {host}")


sys.addaudithook(_refuse_other_hosts)
