"""The console: pages that read what the API reads, and scripts that change things by calling it."""
