"""Python objects as rows of names. They are rank 0's, and are never changed."""
