"""Background jobs. The job table is the truth; an engine only delivers ids to a runner."""
