"""Answers from stored models: now, in batch jobs, and in the Open Inference Protocol."""
