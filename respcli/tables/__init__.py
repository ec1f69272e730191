"""Table schemas, Parquet in and out, and provenance."""
