"""CSV that a spreadsheet shows and never runs."""

import pandas as pd


def to_csv(table: pd.DataFrame) -> str:
    return (
        table.astype(object)
        .apply(lambda column: pd.Series(map(as_text, column), column.index, object))
        .to_csv(index=False)
    )


def as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell
