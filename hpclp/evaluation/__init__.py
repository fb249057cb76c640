"""Cross-validation: hide edges, rank what is left, and measure where the hidden ones land."""
