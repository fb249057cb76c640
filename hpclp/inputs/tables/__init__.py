"""What the options and the titles choose from a table, whether it is text, Parquet or an object."""
