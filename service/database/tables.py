"""The schema. A change here needs a migration in `migrations/versions`."""

from sqlalchemy import (
    BigInteger,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
)

from service.database.columns import Document, Moment, Name, now

metadata = MetaData(
    naming_convention={
        "pk": "%(table_name)s_pkey",
        "fk": "%(table_name)s_%(column_0_name)s_fkey",
        "uq": "%(table_name)s_%(column_0_N_name)s_key",
        "ix": "%(table_name)s_%(column_0_N_name)s_idx",
    }
)

blobs = Table(
    "blobs",
    metadata,
    Column("id", Name, primary_key=True),
    Column("size", BigInteger, nullable=False),
    Column("n_chunks", Integer, nullable=False),
    # Null while the blob is published. Once this time has passed, the blob is garbage.
    Column("lease_until", Double, index=True),
)

chunks = Table(
    "chunks",
    metadata,
    Column("blob_id", ForeignKey("blobs.id"), primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("digest", LargeBinary, nullable=False),
    Column("data", LargeBinary, nullable=False),
)

datasets = Table(
    "datasets",
    metadata,
    Column("id", Name, primary_key=True),
    Column("name", Name, nullable=False, index=True),
    Column("created_at", Moment, nullable=False, default=now),
    Column("blob_id", ForeignKey("blobs.id"), nullable=False, index=True),
    Column("document", Document, nullable=False),
)

models = Table(
    "models",
    metadata,
    Column("id", Name, primary_key=True),
    Column("name", Name, nullable=False),
    Column("version", Integer, nullable=False),
    Column("task", Name, nullable=False),
    Column("algorithm", Name, nullable=False),
    # No foreign key: a model outlives its dataset.
    Column("dataset_id", Name),
    Column("job_id", Name, unique=True),
    Column("created_at", Moment, nullable=False, default=now),
    Column("blob_id", ForeignKey("blobs.id"), nullable=False, index=True),
    Column("summary", Document, nullable=False),
    Column("document", Document, nullable=False),
    UniqueConstraint("name", "version"),
)

aliases = Table(
    "aliases",
    metadata,
    Column("name", Name, primary_key=True),
    Column("alias", Name, primary_key=True),
    Column("model_id", ForeignKey("models.id", ondelete="RESTRICT"), nullable=False, index=True),
)

# A version number is never given twice, even after its model is deleted.
model_names = Table(
    "model_names",
    metadata,
    Column("name", Name, primary_key=True),
    Column("last_version", Integer, nullable=False),
)

# One row, which counts the changes to models and aliases, so that caches can poll for them.
registry_epoch = Table("registry_epoch", metadata, Column("epoch", BigInteger, nullable=False))

jobs = Table(
    "jobs",
    metadata,
    Column("id", Name, primary_key=True),
    Column("kind", Name, nullable=False),
    Column("status", Name, nullable=False),
    Column("time_limit", Double),
    # Counts the claims. Every write by a worker is conditional on it.
    Column("attempts", Integer, nullable=False, default=0),
    # Counts the attempts that ended in a crash; an orderly shutdown is none.
    Column("deaths", Integer, nullable=False, default=0),
    Column("lease_until", Double),
    Column("progress", Double, nullable=False, default=0.0),
    Column("stage", Text),
    Column("objective", Double),
    Column("created_at", Moment, nullable=False, default=now),
    Column("started_at", Moment),
    Column("finished_at", Moment),
    Column("model_id", Name),
    Column("error", Text),
    Column("blob_id", ForeignKey("blobs.id"), index=True),
    Column("media_type", Text),
    Column("file_name", Text),
    Column("spec", Document, nullable=False),
    Column("result", Document),
    Index(None, "status", "id"),
)

# The datasets that unfinished jobs need.
job_datasets = Table(
    "job_datasets",
    metadata,
    Column("job_id", ForeignKey("jobs.id"), primary_key=True),
    Column(
        "dataset_id", ForeignKey("datasets.id", ondelete="RESTRICT"), primary_key=True, index=True
    ),
)

idempotency_keys = Table(
    "idempotency_keys",
    metadata,
    Column("key", Name, primary_key=True),
    Column("fingerprint", LargeBinary, nullable=False),
    # The path of what the first request created.
    Column("location", Text, nullable=False),
    Column("expires", Double, nullable=False, index=True),
)
