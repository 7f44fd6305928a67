"""Tables with a row per turn: CSV, TSV, Excel workbooks, Parquet and flat JSON records."""
