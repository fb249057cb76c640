"""The engine that scores pairs: start with `supersteps`, through which every walked index and every job goes."""
