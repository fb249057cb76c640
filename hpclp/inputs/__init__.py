"""From a file or a Python object to a partitioned graph, and to the pairs and vertices that refer to one.

1. `sources` finds out what a source is and calls its reader: `edge_lists` (with `dialect` and `tokenizer`), `matrices`,
   `graph_formats`, `binary_tables` or `objects`. Readers of tables leave the choice of columns to `columns`.
2. Every reader yields `EdgeTable`s, which hold rows of the users' names, a block at a time.
3. `load` numbers the names (`numbering`), settles the kind of graph (`kinds`) and builds it. `side_files` looks the
   names up in a graph that exists.
"""
