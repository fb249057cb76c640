"""Columns of the users' names, and how they become vertices."""
