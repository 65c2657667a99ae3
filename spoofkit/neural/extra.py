"""The check that the optional dependencies of networks are installed."""

from importlib import import_module

from spoofkit.errors import DataError, format_install_hint


def require_package(package_name: str) -> None:
    """Import `package_name`, a package of the `neural` extra, or raise `DataError` with the line that installs it."""
    try:
        import_module(package_name)
    except ImportError as error:
        raise DataError(f"networks need {package_name} ({error}); {format_install_hint('neural')}") from None
