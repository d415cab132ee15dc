"""Every setting and limit, read from `PLAINFIT_*` environment variables."""

from pathlib import Path

from pydantic import Field, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="PLAINFIT_", env_ignore_empty=True, frozen=True)

    data_dir: Path = Path("plainfit-data")
    database_url: SecretStr | None = None
    storage_url: str | None = None
    api_key: SecretStr | None = None

    max_upload_mb: float = Field(4096, gt=0)
    max_columns: int = Field(10_000, gt=0)
    max_cell_length: int = Field(1_000_000, gt=0)
    max_request_mb: float = Field(256, gt=0)
    max_request_depth: int = Field(32, gt=0)
    max_predict_rows: int = Field(100_000, gt=0)
    max_queued_jobs: int = Field(1000, gt=0)

    job_seconds: float = Field(3600, gt=0)
    job_memory_mb: int = Field(4096, gt=0)
    model_cache_mb: float = Field(256, gt=0)
    keep_learned_versions: int = Field(20, gt=0)
