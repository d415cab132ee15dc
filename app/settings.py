"""Every setting and limit, read from `PLAINFIT_*` environment variables."""

import difflib
import os
import re
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, SecretStr, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

MEGABYTE = 2**20
_PREFIX = "PLAINFIT_"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=_PREFIX, env_ignore_empty=True, frozen=True, allow_inf_nan=False, hide_input_in_errors=True
    )

    data_dir: Path = Path("plainfit-data")
    database_url: SecretStr | None = None
    database_url_file: Path | None = None
    database_wait_seconds: float = Field(30, ge=0)
    storage_url: str | None = None
    dask_scheduler: str | None = None
    api_key: SecretStr | None = None
    api_key_file: Path | None = None

    url_prefix: str = Field("", pattern=r"^(/[A-Za-z0-9_.~-]+)*$")
    cors_origins: Annotated[tuple[str, ...], NoDecode] = ()
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    log_predictions: bool = False
    drain_seconds: int = Field(20, gt=0)

    max_upload_mb: float = Field(4096, gt=0)
    max_columns: int = Field(10_000, gt=0)
    max_cell_length: int = Field(1_000_000, gt=0)
    max_request_mb: float = Field(256, gt=0)
    max_request_depth: int = Field(32, gt=0)
    max_request_values: int = Field(100_000, gt=0)
    max_predict_rows: int = Field(100_000, gt=0)
    max_predict_cells: int = Field(25_000_000, gt=0)
    max_answer_mb: float = Field(8192, gt=0)
    max_queued_jobs: int = Field(1000, gt=0)
    max_requests_per_second: float | None = Field(None, gt=0)

    job_processes: int = Field(2, gt=0)
    job_lease_seconds: float = Field(10, gt=0)
    job_seconds: float = Field(3600, gt=0)
    job_memory_mb: int = Field(4096, gt=0)
    model_cache_mb: float = Field(256, gt=0)
    keep_learned_versions: int = Field(20, gt=0)
    keep_records_days: float = Field(90, gt=0, le=36_500)
    keep_jobs_days: float | None = Field(None, gt=0, le=36_500)

    @model_validator(mode="before")
    @classmethod
    def _read_secret_files(cls, values: dict[str, Any]) -> dict[str, Any]:
        for name in ("api_key", "database_url"):
            if file := values.get(f"{name}_file"):
                variable = variable_of(name)
                if values.get(name):
                    raise ValueError(f"set {variable} or {variable}_FILE, not both")
                values[name] = _read_secret(Path(file), f"{variable}_FILE")
        return values

    @field_validator("api_key", "database_url")
    @classmethod
    def _trim_secret(cls, secret: SecretStr | None) -> SecretStr | None:
        if secret is None:
            return None
        if not (trimmed := secret.get_secret_value().strip()):
            raise ValueError("it holds only spaces")
        return SecretStr(trimmed)

    @field_validator("storage_url")
    @classmethod
    def _check_storage(cls, url: str | None) -> str | None:
        if url and url.startswith("s3://"):
            if not re.fullmatch(r"s3://[\w.-]+(/.*)?", url):
                raise ValueError("give s3://bucket/prefix, and the credentials in the AWS_* variables")
            _require_extra("s3", "obstore")
        elif url and "://" in url and not url.startswith("file://"):
            raise ValueError("give a folder, or s3://bucket/prefix")
        return url

    @field_validator("dask_scheduler")
    @classmethod
    def _check_dask(cls, scheduler: str | None) -> str | None:
        if scheduler:
            _require_extra("dask", "distributed")
        return scheduler

    @field_validator("cors_origins", mode="before")
    @classmethod
    def _split_origins(cls, value: object) -> object:
        if isinstance(value, str):
            return [origin.strip().rstrip("/") for origin in value.split(",") if origin.strip()]
        return value

    @field_validator("cors_origins")
    @classmethod
    def _check_origins(cls, origins: tuple[str, ...]) -> tuple[str, ...]:
        if not all(re.fullmatch(r"\*|[\w+.-]+://[^/*\s]+", origin) for origin in origins):
            raise ValueError("give each site with its scheme and no path, as https://shop.example, or *")
        return origins

    @field_validator("url_prefix", mode="before")
    @classmethod
    def _trim_prefix(cls, value: str) -> str:
        return f"/{value.strip('/')}".rstrip("/")

    @field_validator("log_level", mode="before")
    @classmethod
    def _ignore_case(cls, value: str) -> str:
        return value.lower()


def variable_of(field: str) -> str:
    return f"{_PREFIX}{field.upper()}"


def misspelled_variables() -> dict[str, str]:
    """Each with the setting that it nearly spells. Others, such as those that Kubernetes adds, may stay."""
    given = {name.removeprefix(_PREFIX).lower() for name in os.environ if name.startswith(_PREFIX)}
    return {
        variable_of(name): variable_of(near)
        for name in sorted(given - Settings.model_fields.keys())
        for near in difflib.get_close_matches(name, list(Settings.model_fields), 1)
    }


def _require_extra(extra: str, module: str) -> None:
    if find_spec(module) is None:
        raise ValueError(f'it needs the extra "{extra}": in the clone, pip install ".[{extra}]"')


def _read_secret(file: Path, variable: str) -> str:
    try:
        secret = file.read_text(encoding="utf-8").strip()
    except OSError as error:
        raise ValueError(f"{variable} names {file}, which cannot be read: {error.strerror}") from error
    if not secret:
        raise ValueError(f"{variable} names {file}, which is empty")
    return secret
