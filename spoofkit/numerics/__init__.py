"""The mathematics of the models. Arrays in, arrays out: nothing here opens a file."""
