"""Stock Celery on Redis with a task that does nothing: the least that a queued job can cost."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from celery import Celery

app = Celery("bare_celery", set_as_current=False)


@app.task(name="nothing")
def nothing() -> None:
    pass


@contextmanager
def round_trip() -> Iterator[Callable[[], None]]:
    from labs import RedisServer, running

    with closing(RedisServer()) as redis:
        app.conf.update(broker_url=redis.url, result_backend=redis.url)
        urls = {"CELERY_BROKER_URL": redis.url, "CELERY_RESULT_BACKEND": redis.url}
        command = ("-m", "celery", "--workdir", str(Path(__file__).parent), "-A", "bare_celery")
        with running(sys.executable, *command, "worker", "-c", "1", environment=os.environ | urls):
            yield lambda: nothing.delay().get(timeout=60)
