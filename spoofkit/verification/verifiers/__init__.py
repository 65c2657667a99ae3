"""The built-in verifiers. Each module is named after the kind of model that it serves."""
