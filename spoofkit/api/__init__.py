"""The functions of the Python API that do the work of commands. Their keywords are the flags, with underscores."""
