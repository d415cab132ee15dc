"""Every setting and limit, read from `PLAINFIT_*` environment variables."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, SecretStr, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

MEGABYTE = 2**20


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="PLAINFIT_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True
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
    max_queued_jobs: int = Field(1000, gt=0)
    max_requests_per_second: float | None = Field(None, gt=0)

    job_processes: int = Field(2, gt=0)
    job_lease_seconds: float = Field(10, gt=0)
    job_seconds: float = Field(3600, gt=0)
    job_memory_mb: int = Field(4096, gt=0)
    model_cache_mb: float = Field(256, gt=0)
    keep_learned_versions: int = Field(20, gt=0)

    @model_validator(mode="before")
    @classmethod
    def _read_secret_files(cls, values: dict[str, Any]) -> dict[str, Any]:
        for name in ("api_key", "database_url"):
            if file := values.get(f"{name}_file"):
                variable = f"PLAINFIT_{name.upper()}"
                if values.get(name):
                    raise ValueError(f"set {variable} or {variable}_FILE, not both")
                values[name] = _read_secret(Path(file), f"{variable}_FILE")
        return values

    @field_validator("cors_origins", mode="before")
    @classmethod
    def _split_origins(cls, value: object) -> object:
        if isinstance(value, str):
            return [origin.strip().rstrip("/") for origin in value.split(",") if origin.strip()]
        return value

    @field_validator("url_prefix", mode="before")
    @classmethod
    def _trim_prefix(cls, value: str) -> str:
        return f"/{value.strip('/')}".rstrip("/")

    @field_validator("log_level", mode="before")
    @classmethod
    def _ignore_case(cls, value: str) -> str:
        return value.lower()


def _read_secret(file: Path, variable: str) -> str:
    try:
        secret = file.read_text(encoding="utf-8").strip()
    except OSError as error:
        raise ValueError(f"{variable} names {file}, which cannot be read: {error.strerror}") from error
    if not secret:
        raise ValueError(f"{variable} names {file}, which is empty")
    return secret
