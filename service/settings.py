"""The service's settings. Each is read from the variable `TENFOLD_` + its name in capitals."""

from pathlib import Path
from typing import Literal, Self

import platformdirs
import psutil
from pydantic import Field, SecretStr, field_validator, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

MB = 2**20
GB = 2**30


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="TENFOLD_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    home: Path = Field(
        default_factory=lambda: platformdirs.user_data_path("tenfold"),
        description="The folder of the SQLite file. By default, the user's data folder.",
    )
    database_url: SecretStr | None = Field(
        default=None,
        description="`postgresql://USER:PASSWORD@HOST/NAME`, to use PostgreSQL instead of SQLite.",
    )
    broker_url: SecretStr | None = Field(
        default=None,
        description="`redis://:PASSWORD@HOST`, to leave the jobs to `tenfold worker` processes.",
    )
    api_key: SecretStr | None = Field(
        default=None,
        description="The key for full access. Without one, the service listens on loopback only.",
    )
    predict_key: SecretStr | None = Field(
        default=None, description="A second key, which can only predict and tag."
    )

    job_slots: int = Field(
        default=2, ge=1, description="How many jobs each API or worker process runs at once."
    )
    job_niceness: int = Field(
        default=10, ge=0, le=19, description="How far below serving the priority of a job is."
    )
    lease_seconds: float = Field(
        default=30, ge=0.5, description="How long a worker may be silent before its job runs again."
    )
    drain_seconds: int = Field(
        default=20, ge=0, description="How long requests in flight get to finish after SIGTERM."
    )
    warm_up: bool = Field(
        default=True,
        description="Whether to prepare for jobs and compile kernels in the background at start.",
    )
    model_cache_bytes: int = Field(
        default=GB, ge=0, description="How much memory each API process gives to loaded models."
    )
    idempotency_seconds: float = Field(
        default=86_400, gt=0, description="How long an `Idempotency-Key` is remembered."
    )

    log_level: Literal["debug", "info", "warning", "error"] = Field(
        default="info",
        description="`debug` adds successful predictions and probes, and the messages of "
        "unexpected errors, which may quote data.",
    )
    log_format: Literal["auto", "json", "text"] = Field(
        default="auto", description="`auto` is text on a terminal and JSON lines elsewhere."
    )

    max_upload_bytes: int = Field(
        default=2 * GB, ge=1, description="The largest upload, also after decompression."
    )
    max_columns: int = Field(default=100_000, ge=1, description="The most columns in a table.")
    max_sparse_columns: int = Field(
        default=50_000_000, ge=1, description="The highest feature index in a LIBSVM file."
    )
    max_json_depth: int = Field(default=32, ge=4, description="The deepest nesting in JSON.")
    max_request_bytes: int = Field(
        default=256 * MB, ge=1, description="The largest request body, other than an upload."
    )
    max_request_rows: int = Field(
        default=1_000_000, ge=1, description="The most rows or sequences in one request."
    )
    max_sequence_length: int = Field(
        default=1_000_000, ge=1, description="The most tokens in one sequence."
    )
    max_n_best: int = Field(default=100, ge=1, description="The largest `n_best`.")
    max_classes: int = Field(default=1000, ge=2, description="The most classes or tags in a model.")
    max_queued_jobs: int = Field(default=1000, ge=1, description="The most jobs that may wait.")
    max_job_seconds: float = Field(
        default=86_400, gt=0, description="The longest that a job may run, and `time_limit`'s cap."
    )
    max_job_memory_bytes: int = Field(
        default_factory=lambda: psutil.virtual_memory().total * 3 // 4,
        ge=1,
        description="The most resident memory of one job. By default, 75% of the machine's.",
    )

    @field_validator("broker_url")
    @classmethod
    def _broker_is_redis(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not url.get_secret_value().startswith(("redis://", "rediss://")):
            raise ValueError("It must start with redis:// or rediss://.")
        return url

    @model_validator(mode="after")
    def _predict_key_is_the_weaker(self) -> Self:
        if self.predict_key and self.api_key in (None, self.predict_key):
            raise ValueError("TENFOLD_PREDICT_KEY needs a TENFOLD_API_KEY that differs from it.")
        return self
