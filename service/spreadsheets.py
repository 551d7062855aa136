"""Which cells of a CSV file a spreadsheet would run. The patterns suit both `re` and Polars."""

FORMULA = r"^(\s*[=+\-@＝＋－＠]|[\t\r])"
#: These begin like a formula, but are harmless.
SIGNED_NUMBER = r"^[+-][0-9]+(\.[0-9]+)?$"
#: In front of a cell, this keeps it text.
GUARD = "'"
