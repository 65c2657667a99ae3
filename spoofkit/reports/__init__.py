"""Text tables, plots and HTML templates. This package formats results and opens no output file."""
