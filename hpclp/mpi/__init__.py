"""The ranks: the communicator and its collectives, timing, memory and failure. Only this layer imports mpi4py."""
