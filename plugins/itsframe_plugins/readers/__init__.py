"""Readers: each turns a file of one format into a table."""

from itsframe import Record

RECORDS = [
    Record(
        "reader",
        "delimited",
        "Text with commas, semicolons, tabs, bars or spaces between its columns.",
        f"{__name__}.delimited:Delimited",
        suffixes=(".csv", ".tsv", ".tab", ".psv", ".txt", ".dat"),
    ),
    Record(
        "reader",
        "parquet",
        "Apache Parquet.",
        f"{__name__}.parquet:Parquet",
        suffixes=(".parquet", ".pq"),
    ),
    Record(
        "reader", "xlsx", "An Excel workbook.", f"{__name__}.xlsx:Xlsx", suffixes=(".xlsx", ".xlsm")
    ),
    Record(
        "reader", "ts", "The UEA archive's format.", f"{__name__}.ts_table:Ts", suffixes=(".ts",)
    ),
    Record(
        "reader",
        "ucr_tsv",
        "The UCR archive's format: a label and then a whole series on each line.",
        f"{__name__}.ucr_tsv:UcrTsv",
        suffixes=(".tsv",),
    ),
]
