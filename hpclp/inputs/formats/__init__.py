"""Every kind of file other than an edge list in text."""
