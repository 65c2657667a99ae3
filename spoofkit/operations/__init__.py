"""What the general commands do: extract, score, evaluate, fuse, audit, merge and describe."""
