"""CSV that a spreadsheet shows and never runs."""

import pandas as pd


def to_csv(table: pd.DataFrame) -> str:
    rows = [list(map(as_text, row)) for row in table.astype(object).to_numpy()]
    return pd.DataFrame(rows, columns=table.columns, dtype=object).to_csv(index=False)


def as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell
