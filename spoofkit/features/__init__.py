"""Front-ends. Each module that defines a named `Frontend` subclass adds a feature type."""

from spoofkit.features.base import Frontend
from spoofkit.registry import Registry

FRONTENDS = Registry[Frontend](Frontend, "feature type", __name__, "spoofkit.frontends")


def create_frontend(name: str, /, **options: object) -> Frontend:
    """Return the front-end `name`, as in `spoofkit.frontend("lfcc", num_ceps=13)`.

    Parameters
    ----------
    name : str
        A value of `extract-feats --type`.
    **options
        The flags of `extract-feats`, with underscores for dashes.
    """
    frontend_class = FRONTENDS.get_class(name)
    frontend_class.check_option_names(options)
    return frontend_class(**options)  # type: ignore[arg-type]
