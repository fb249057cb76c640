"""Edge lists in text: one rank judges the dialect from the first rows, and all ranks parse blocks of it."""
