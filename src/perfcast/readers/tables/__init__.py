"""Plain tables: text, JSON, Excel and Parquet."""
