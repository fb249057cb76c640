"""Results as a page and as figures. Each module of plots takes a result and yields what it can draw from it."""
