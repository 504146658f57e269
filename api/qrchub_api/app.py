"""The FastAPI application."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from fastapi import Depends, FastAPI
from starlette.middleware.trustedhost import TrustedHostMiddleware

from qrchub_api import metrics, openapi, problems, readiness, static_files
from qrchub_api.auth import authenticate
from qrchub_api.rate_limit import RateLimit
from qrchub_api.root_path import RootPath
from qrchub_api.routes import (
    datasets,
    exports,
    figures,
    hardware,
    jobs,
    lab,
    links,
    page,
    submissions,
)
from qrchub_api.service import Service
from qrchub_core import __version__
from qrchub_store.database import Database
from qrchub_store.settings import ServiceSettings

LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "[::1]")

_ROUTERS = (
    submissions.router,
    jobs.router,
    datasets.uploads,
    datasets.router,
    hardware.estimates,
    hardware.router,
    exports.models,
    exports.router,
    figures.router,
    figures.text_router,
    lab.router,
    lab.administration,
    page.router,
    links.issuing,
)


def create_app(
    settings: ServiceSettings,
    database: Database,
    token: str,
    own_host: str,
    ping_broker: Callable[[], bool] = lambda: True,
) -> FastAPI:
    """`own_host` is the address that the server listens on, as written in a URL."""
    service = Service(settings, database, token, RateLimit(settings.requests_per_minute))

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with database.listen(service.waiters.notify):
            yield

    app = FastAPI(
        title="qrchub",
        version=__version__,
        summary="A lab's shared compute service for quantum reservoir computing",
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        servers=[{"url": settings.root_path}] if settings.root_path else None,
    )
    app.state.service = service
    for router in _ROUTERS:
        app.include_router(
            router, prefix="/v1", dependencies=[Depends(authenticate)], responses=problems.OPENAPI
        )

    @app.get("/healthz", tags=["service"])
    async def health() -> dict[str, str]:
        """Answers without a token while the server is up."""
        return {"status": "ok"}

    app.include_router(readiness.router(database, ping_broker, settings.lease_seconds))

    if settings.root_path:
        app.add_middleware(RootPath, prefix=settings.root_path)
    # Against DNS rebinding: a web page can point its name at loopback, but cannot set Host.
    hosts = [*LOOPBACK_HOSTS, own_host, *settings.allowed_hosts.replace(",", " ").split()]
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=hosts, www_redirect=False)
    problems.install(app)
    metrics.install(app, database)
    openapi.install(app)
    static_files.install(app)
    return app
