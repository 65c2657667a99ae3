"""Neural networks. This is the only package that imports torch, and it does so only when a network is loaded.

`network_spec` holds the interface and the registry, `networks` the torch-free description of each built-in network,
and `modules` their torch code.
"""
