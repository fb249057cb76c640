"""Every command and option, declared once. The Python signatures, their help and the command line come from here.

Nothing in this package imports NumPy, so that `hpclp --help` answers at once.
"""
