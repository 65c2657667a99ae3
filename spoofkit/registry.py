"""The registry type, which finds front-ends, models, verifiers, networks, transforms and corpora by name."""

import os
import pkgutil
from collections.abc import Iterator, Mapping
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import TYPE_CHECKING, NamedTuple, cast

from spoofkit.errors import DataError
from spoofkit.plugins import PLUGINS_VARIABLE, load_plugin_modules

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint


class _Entry[T](NamedTuple):
    implementation: type[T]
    plugin_name: str | None


class Registry[T]:
    """The implementations of one interface, by name, imported on first use.

    An implementation is a subclass of the interface that sets the class variable `name_attribute`. It is found in any
    module of `package`, in a plug-in file, or through an entry point of an installed distribution. A look-up imports
    one module if that module is named after the implementation (`one_class` for "one-class").

    Parameters
    ----------
    interface : type
        The abstract base class.
    noun : str
        What messages call an implementation, such as "front-end".
    package : str
        The package of the built-in implementations.
    entry_point_group : str
        The group in which installed distributions declare implementations.
    name_attribute : str
        The class variable that holds the name.
    import_paths : mapping of str to str
        "module:Class" by name, for built-in implementations outside `package`.
    """

    def __init__(
        self,
        interface: type,
        noun: str,
        package: str,
        entry_point_group: str,
        name_attribute: str = "name",
        import_paths: Mapping[str, str] | None = None,
    ) -> None:
        self._interface = interface
        self._noun = noun
        self._package = package
        self._entry_point_group = entry_point_group
        self._name_attribute = name_attribute
        self._import_paths = import_paths or {}
        self._builtins: dict[str, type[T]] = {}
        self._is_package_scanned = False

    def get_class(self, name: str, plugin_name: str | None = None) -> type[T]:
        """Return the implementation called `name`.

        Parameters
        ----------
        name : str
            The name, from the command line or from a file.
        plugin_name : str, optional
            The plug-in that the file records as the provider of `name`. It is quoted in the error, never imported.

        Raises
        ------
        DataError
            If no implementation has that name.
        """
        entry = self._find_entry(name)
        if entry is not None:
            return entry.implementation
        if plugin_name:
            raise DataError(
                f"needs the {self._noun} {name!r} from the plug-in {plugin_name}, which is not loaded; "
                f"install it, or give its file with --plugin or {PLUGINS_VARIABLE}"
            )
        raise DataError(f"unknown {self._noun} {name!r}; choose from {', '.join(self.list_names())}")

    def __contains__(self, name: str) -> bool:
        return self._find_entry(name) is not None

    def get_plugin_name(self, name: str) -> str | None:
        """Return the file name or distribution name of the plug-in that provides `name`, or None for a built-in."""
        entry = self._find_entry(name)
        return entry.plugin_name if entry else None

    def list_builtin_names(self) -> list[str]:
        """Return the names of the built-in implementations, sorted. This imports all of them."""
        self._scan_package()
        return sorted({*self._builtins, *self._import_paths})

    def list_names(self, with_entry_points: bool = True) -> list[str]:
        """Return all names, sorted. Reading entry points takes tens of milliseconds, so start-up code may omit them."""
        names = {*self.list_builtin_names(), *self._read_plugin_files()}
        if with_entry_points:
            names.update(self._read_entry_points())
        return sorted(names)

    def _find_entry(self, name: str) -> _Entry[T] | None:
        if name not in self._builtins:
            self._import_builtin(name)
        file_entries = self._read_plugin_files()
        if name in self._builtins:
            if name in file_entries:
                plugin_name = file_entries[name].plugin_name
                raise DataError(f"{plugin_name}: {name!r} is the name of a built-in {self._noun}; rename the plug-in's")
            return _Entry(self._builtins[name], None)
        if name in file_entries:
            return file_entries[name]
        entry_point = self._read_entry_points().get(name)
        return self._load_entry_point(entry_point) if entry_point else None

    def _import_builtin(self, name: str) -> None:
        if name in self._import_paths:
            self._builtins[name] = pkgutil.resolve_name(self._import_paths[name])
            return
        module_name = name.replace("-", "_")
        if module_name.isidentifier() and find_spec(f"{self._package}.{module_name}"):
            self._builtins.update(self._list_implementations(import_module(f"{self._package}.{module_name}")))
        if name not in self._builtins:
            self._scan_package()

    def _scan_package(self) -> None:
        if self._is_package_scanned:
            return
        for module_info in pkgutil.iter_modules(import_module(self._package).__path__):
            self._builtins.update(self._list_implementations(import_module(f"{self._package}.{module_info.name}")))
        self._is_package_scanned = True

    def _list_implementations(self, module: ModuleType) -> Iterator[tuple[str, type[T]]]:
        for item in vars(module).values():
            is_defined_here = isinstance(item, type) and item.__module__ == module.__name__
            if is_defined_here and issubclass(item, self._interface) and self._name_attribute in vars(item):
                yield getattr(item, self._name_attribute), item

    def _read_plugin_files(self) -> dict[str, _Entry[T]]:
        entries: dict[str, _Entry[T]] = {}
        for module in load_plugin_modules():
            plugin_name = os.path.basename(module.__file__ or module.__name__)
            for name, implementation in self._list_implementations(module):
                if name in entries:
                    raise DataError(
                        f"the plug-ins {entries[name].plugin_name} and {plugin_name} both define the {self._noun} "
                        f"{name!r}; load one of them"
                    )
                entries[name] = _Entry(implementation, plugin_name)
        return entries

    def _read_entry_points(self) -> dict[str, EntryPoint]:
        from importlib.metadata import entry_points

        return {entry_point.name: entry_point for entry_point in entry_points(group=self._entry_point_group)}

    def _load_entry_point(self, entry_point: EntryPoint) -> _Entry[T]:
        plugin_name = entry_point.dist.name if entry_point.dist else entry_point.module
        try:
            implementation = entry_point.load()
        except Exception as error:  # the plug-in's own code may raise anything
            raise DataError(f"{plugin_name}: importing the plug-in raised {type(error).__name__}: {error}") from error
        is_implementation = isinstance(implementation, type) and issubclass(implementation, self._interface)
        if not is_implementation or getattr(implementation, self._name_attribute, None) != entry_point.name:
            raise DataError(
                f"{plugin_name}: the entry point {entry_point.value} must be a subclass of "
                f"{self._interface.__name__} with {self._name_attribute} = {entry_point.name!r}"
            )
        return _Entry(cast(type[T], implementation), plugin_name)
