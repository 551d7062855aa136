"""The pipeline for sequences: from datasets, tokens or raw text to tags and spans."""
