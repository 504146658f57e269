"""The QRCHUB_* environment variables."""

import glob
import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

import platformdirs
from pydantic import AfterValidator, ByteSize, Field, SecretStr, field_validator, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

_COMMON = SettingsConfigDict(env_ignore_empty=True, frozen=True, defer_build=True)


def _half_of_memory() -> ByteSize:
    from qrchub_core.numerics.cgroups import usable_memory  # A client has no need to load psutil.

    return ByteSize(usable_memory() // 2)


def _fits_in_a_header(secret: SecretStr) -> SecretStr:
    if not all("!" <= character <= "~" for character in secret.get_secret_value()):
        raise ValueError("use printable ASCII characters and no spaces")
    return secret


def _as_prefix(path: str) -> str:
    if not re.fullmatch(r"(/[\w@~-][\w@~.-]*)*/?", path, re.ASCII):
        raise ValueError("give a path such as /services/qrchub, of letters, digits and @~._-")
    return path.rstrip("/")


_HeaderSecret = Annotated[SecretStr, AfterValidator(_fits_in_a_header)]


class _Environment(BaseSettings):
    model_config = _COMMON | SettingsConfigDict(env_prefix="QRCHUB_")

    data_dir: Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())] = Field(
        default_factory=lambda: platformdirs.user_data_path("qrchub", appauthor=False)
    )
    token: _HeaderSecret | None = None

    def default_report(self, name: str) -> Path:
        """Where a command saves the report of a job, by its id, unless it is given a path."""
        return self.data_dir / "reports" / f"{name}.html"

    def remove_default_report(self, job_id: str) -> None:
        """A reproduction's report has a name that ends with the id of its first job."""
        pattern = self.default_report(f"*{glob.escape(job_id)}")
        with suppress(OSError):  # The job has been deleted in any case.
            for path in pattern.parent.glob(pattern.name):
                path.unlink()


class ClientSettings(_Environment):
    url: str | None = None


class ServiceSettings(_Environment):
    # These URLs hold passwords.
    database_url: str | None = Field(default=None, repr=False)
    broker_url: str | None = Field(default=None, repr=False)
    allowed_hosts: str = ""
    root_path: Annotated[str, AfterValidator(_as_prefix)] = ""
    cores: int | None = Field(default=None, ge=1)
    memory_limit: ByteSize = Field(default_factory=_half_of_memory)
    lease_seconds: float = Field(default=30, ge=1, le=86_400)
    time_limit_seconds: float = Field(default=86_400, gt=0)
    stall_seconds: float = Field(default=600, gt=0)
    requests_per_minute: int = Field(default=12_000, ge=1)
    log_format: Literal["json", "text"] | None = None
    """Default: text on a terminal, and JSON elsewhere."""
    log_level: Literal["info", "warning", "error"] = "info"

    @model_validator(mode="after")
    def _one_mode(self) -> Self:
        if self.database_url is None and self.broker_url is None:
            return self
        if not (self.database_url or "").startswith(("postgresql:", "postgresql+", "postgres:")):
            raise ValueError("shared mode needs a postgresql:// URL in QRCHUB_DATABASE_URL")
        if not (self.broker_url or "").startswith(("redis:", "rediss:", "redis+socket:")):
            raise ValueError("shared mode needs a redis:// URL in QRCHUB_BROKER_URL")
        return self

    @property
    def shared(self) -> bool:
        return self.broker_url is not None

    @property
    def database(self) -> str | Path:
        """The Postgres URL, or else the SQLite file."""
        return self.database_url or self.data_dir / "qrchub.sqlite"


class IbmSettings(BaseSettings):
    """Only workers read these."""

    model_config = _COMMON | SettingsConfigDict(env_prefix="QRCHUB_IBM_")

    key: _HeaderSecret | None = None
    instance: str | None = None
    url: str | None = Field(default=None, repr=False)
    jobs_per_minute: int = Field(default=5, ge=1)
    max_pending: int = Field(default=3, ge=1)
    poll_seconds: float = Field(default=5, gt=0, le=3600)
    call_seconds: float = Field(default=120, gt=0, le=3600)
    listing_seconds: float = Field(default=300, ge=0, le=86_400)
    wait_hours: float = Field(default=168, gt=0, le=10_000)

    @field_validator("instance")
    @classmethod
    def _is_a_crn(cls, instance: str | None) -> str | None:
        if instance and not (instance.startswith("crn:") and instance.count(":") >= 9):
            raise ValueError("give the instance's CRN, such as crn:v1:bluemix:public:...::")
        return instance

    @field_validator("url")
    @classmethod
    def _is_encrypted(cls, url: str | None) -> str | None:
        parts = urlsplit(url or "")
        local = parts.scheme == "http" and parts.hostname in ("127.0.0.1", "localhost", "::1")
        if url and not (local or (parts.scheme == "https" and parts.hostname)):
            raise ValueError("the key is sent there, so use https://, or http:// on loopback")
        return url and url.rstrip("/")
