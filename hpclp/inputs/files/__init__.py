"""Finds files, opens them, tells their kind and calls the reader of that kind."""
