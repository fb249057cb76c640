"""Files and Python objects, to listings of names, to a partitioned graph.

`load` and `side_files` ask `sources` for a `Listing`. It comes from `objects`, or through `files` from `text` or
`formats`. Each reader leaves the choice of columns and rows to `tables`, and `names` turns the listing into vertices.
"""
