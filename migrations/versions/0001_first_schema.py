"""Create the first schema."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def required(name: str, kind: Any, *constraints: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, *constraints, nullable=False, **options)


def key(name: str, *constraints: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, sa.Text, *constraints, primary_key=True, **options)


def upgrade() -> None:
    create_blobs()
    create_datasets()
    create_registry()
    create_jobs()


def create_blobs() -> None:
    op.create_table(
        "blobs",
        key("id"),
        required("size", sa.BigInteger),
        required("n_chunks", sa.Integer),
        sa.Column("lease_until", sa.Double, index=True),
    )
    op.create_table(
        "chunks",
        key("blob_id", sa.ForeignKey("blobs.id")),
        sa.Column("position", sa.Integer, primary_key=True),
        required("digest", sa.LargeBinary),
        required("data", sa.LargeBinary),
    )
    if op.get_bind().dialect.name == "postgresql":
        # Parquet and weights hardly compress, and trying is slow.
        op.execute("ALTER TABLE chunks ALTER COLUMN data SET STORAGE EXTERNAL")


def create_datasets() -> None:
    op.create_table(
        "datasets",
        key("id"),
        required("name", sa.Text, index=True),
        required("created_at", sa.DateTime),
        required("blob_id", sa.Text, sa.ForeignKey("blobs.id"), index=True),
        required("document", sa.Text),
    )


def create_registry() -> None:
    op.create_table(
        "models",
        key("id"),
        required("name", sa.Text),
        required("version", sa.Integer),
        required("task", sa.Text),
        required("algorithm", sa.Text),
        sa.Column("dataset_id", sa.Text),
        sa.Column("job_id", sa.Text, unique=True),
        required("created_at", sa.DateTime),
        required("blob_id", sa.Text, sa.ForeignKey("blobs.id"), index=True),
        required("summary", sa.Text),
        required("document", sa.Text),
        sa.UniqueConstraint("name", "version"),
    )
    op.create_table(
        "aliases",
        key("name"),
        key("alias"),
        required("model_id", sa.Text, sa.ForeignKey("models.id", ondelete="RESTRICT"), index=True),
    )
    op.create_table("model_names", key("name"), required("last_version", sa.Integer))
    op.create_table("registry_epoch", required("epoch", sa.BigInteger))
    op.execute("INSERT INTO registry_epoch VALUES (0)")


def create_jobs() -> None:
    op.create_table(
        "jobs",
        key("id"),
        required("kind", sa.Text),
        required("status", sa.Text),
        sa.Column("time_limit", sa.Double),
        required("attempts", sa.Integer),
        required("deaths", sa.Integer),
        sa.Column("lease_until", sa.Double),
        required("progress", sa.Double),
        sa.Column("stage", sa.Text),
        sa.Column("objective", sa.Double),
        required("created_at", sa.DateTime),
        sa.Column("started_at", sa.DateTime),
        sa.Column("finished_at", sa.DateTime),
        sa.Column("model_id", sa.Text),
        sa.Column("error", sa.Text),
        sa.Column("blob_id", sa.Text, sa.ForeignKey("blobs.id"), index=True),
        sa.Column("media_type", sa.Text),
        sa.Column("file_name", sa.Text),
        required("spec", sa.Text),
        sa.Column("result", sa.Text),
        sa.Index(None, "status", "id"),
    )
    op.create_table(
        "job_datasets",
        key("job_id", sa.ForeignKey("jobs.id")),
        key("dataset_id", sa.ForeignKey("datasets.id", ondelete="RESTRICT"), index=True),
    )
    op.create_table(
        "idempotency_keys",
        key("key"),
        required("fingerprint", sa.LargeBinary),
        required("location", sa.Text),
        required("expires", sa.Double, index=True),
    )
