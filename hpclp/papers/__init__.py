"""The two papers behind hpclp: their tables and figures, and the experiments that reproduce them."""
