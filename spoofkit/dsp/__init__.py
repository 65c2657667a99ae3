"""Arrays in, arrays out. Nothing here opens a file or imports the rest of the package."""
