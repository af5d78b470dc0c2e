"""Options that say how to read a file, and which of its rows and columns to use."""

from pathlib import Path
from typing import Literal

from fa_cli.schema.options import Settings, option


class FileOptions(Settings):
    delimiter: str | None = option(
        None, "Cell separator: a character, 'tab' or 'space'. Found from the file if not given.", group="File"
    )
    decimal: Literal[".", ","] | None = option(None, "Decimal mark. Found from the file if not given.", group="File")
    encoding: str | None = option(
        None, "Text encoding, if not UTF-8, UTF-16 or Windows-1252.", group="File", metavar="NAME"
    )
    skip_rows: int | None = option(
        None, "Lines above the header. Found from the file if not given.", group="File", minimum=0
    )
    header: bool | None = option(
        None,
        "Whether the first row names the columns. Found from the file if not given.",
        group="File",
        negative="no-header",
    )
    sheet: str | None = option(None, "Sheet of a workbook, by name or number from 1.", group="File")


class SeedOptions(Settings):
    seed: int = option(0, "Seed of all random numbers.", minimum=0)


class CellOptions(FileOptions, SeedOptions):
    where: str | None = option(
        None, "Rows to use, such as \"age >= 18 and site != 'pilot'\".", group="Data", metavar="EXPR"
    )
    half: int | None = option(
        None,
        "Use one random half of the rows. With one --seed, every command has the same two.",
        group="Data",
        metavar="1|2",
        minimum=1,
        maximum=2,
    )
    id: str | None = option(None, "Column that names the rows.", group="Data", metavar="COLUMN")
    na: tuple[str, ...] = option((), "More values that mean missing, such as -99.", group="Data")
    not_na: tuple[str, ...] = option((), "Values that look like missing codes but are real, such as 999.", group="Data")
    answers: tuple[str, ...] = option(
        (),
        "Worded answers, lowest first, such as 'Never,Sometimes,Often'. A semicolon starts another scale.",
        group="Data",
    )
    as_is: bool = option(
        False, "Guess nothing about rows, columns or codes: take every row, numeric column and value.", group="Data"
    )


class KeepOptions(Settings):
    keep: tuple[str, ...] = option((), "Columns to carry into the scores, named as in --columns.", group="Data")


class LabelOptions(Settings):
    row_names: Path | None = option(None, "For vsp: names of the matrix's rows, one a line.", group="Data", table=True)
    column_names: Path | None = option(None, "For vsp: names of its columns, one a line.", group="Data", table=True)


class DesignOptions(Settings):
    """How the rows were sampled."""

    weights: str | None = option(
        None, "Column of sampling weights. By default, any that the file declares.", group="Data", metavar="COLUMN"
    )
    frequency_weights: bool = option(False, "The weights count repeated rows.", group="Data")
    cluster: str | None = option(
        None, "Column that names each row's cluster, such as its school or household.", group="Data", metavar="COLUMN"
    )


class ColumnOptions(CellOptions):
    columns: tuple[str, ...] = option(
        (),
        "Columns to analyse: names, A1:O5 ranges and q* globs. By default, the numeric ones.",
        group="Data",
    )
    exclude: tuple[str, ...] = option((), "Columns to leave out, named as in --columns.", group="Data")


class ReaderOptions(ColumnOptions, KeepOptions, DesignOptions):
    """All that the reader heeds. A command takes some of them."""
