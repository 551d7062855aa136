"""Models: their one-file format, their names, versions and aliases, and the loaded ones."""
