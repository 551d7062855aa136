"""Tenfold beside the tools that a user could pick instead."""
