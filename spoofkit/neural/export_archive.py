"""Reading the files of `torch.export.save` without running code.

`torch.export.load` unpickles example inputs and constants, evaluates size expressions and guards as Python, and loads
any compiled library in the archive. This reader takes only JSON and raw tensors; `export_graph` interprets the graph.
"""

import json
import zipfile
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from spoofkit.errors import DataError
from spoofkit.neural.export_graph import DTYPES
from spoofkit.neural.networks.exported import EXPORT_REMEDY, INPUT_PREFIX, PROGRAM_NAME

_FORMAT_MEMBERS = {"archive_format", "serialized_exported_program.json"}  # The second is from before torch 2.8.
_SETTING_NAMES = ("labels", "sample_rate")
_PAYLOAD_DIRECTORIES = ("weights", "constants")
_PAYLOAD_NAME_KEYS = {
    "parameter": "parameter_name",
    "buffer": "buffer_name",
    "tensor_constant": "tensor_constant_name",
}


def is_export_archive(path: str) -> bool:
    """Return whether the file `path` was written by `torch.export.save`."""
    try:
        with zipfile.ZipFile(path) as archive:
            return any(name.rpartition("/")[2] in _FORMAT_MEMBERS for name in archive.namelist())
    except zipfile.BadZipFile:
        return False


def read_export_archive(path: str) -> dict[str, Tensor]:
    """Return the program in the file `path` as the state dict of a `modules.exported.ExportedModule`.

    Raises
    ------
    DataError
        If the file is damaged, is in an older format, or needs an object other than a plain tensor.
    """
    try:
        with zipfile.ZipFile(path) as archive:
            return _read_program(zipfile.Path(archive, archive.namelist()[0].partition("/")[0] + "/"))
    except DataError:
        raise
    except Exception:  # A damaged archive or description may raise any exception.
        raise DataError("is not an intact file of torch.export.save; copy it again") from None


def _read_program(root: zipfile.Path) -> dict[str, Tensor]:
    if not (root / "data/weights/model_weights_config.json").exists():
        raise DataError("is compiled or has pickled weights, so loading it could run code; " + EXPORT_REMEDY)
    content = json.loads((root / "models/model.json").read_bytes(), object_hook=_drop_metadata)
    signature = content["graph_module"]["signature"]
    payloads: dict[str, tuple[zipfile.Path, Mapping[str, Any]]] = {}
    for directory_name in _PAYLOAD_DIRECTORIES:
        directory = root / "data" / directory_name
        listing = json.loads((directory / f"model_{directory_name}_config.json").read_bytes())
        payloads |= {name: (directory, payload) for name, payload in listing["config"].items()}
    weights = {}
    input_names = []
    for input_spec in signature["input_specs"]:
        ((kind, entry),) = input_spec.items()
        if kind in _PAYLOAD_NAME_KEYS:
            name = entry[_PAYLOAD_NAME_KEYS[kind]]
            weights[INPUT_PREFIX + entry["arg"]["name"]] = _read_tensor(name, *payloads[name])
        elif kind == "user_input" and "as_tensor" in entry["arg"]:
            input_names.append(entry["arg"]["as_tensor"]["name"])
        elif kind not in ("user_input", "constant_input"):  # The graph holds the values of constant arguments.
            raise DataError(f"has an input of kind {kind}, and loading it could run code; {EXPORT_REMEDY}")

    outputs = [spec["user_output"]["arg"] for spec in signature["output_specs"] if "user_output" in spec]
    setting_paths = {name: root / "extra" / name for name in _SETTING_NAMES}
    program = {
        "graph": content["graph_module"]["graph"] | {"outputs": outputs},
        "input_names": input_names,
        "range_constraints": content["range_constraints"],
        "settings": {name: path.read_text("utf-8") for name, path in setting_paths.items() if path.exists()},
    }
    return weights | {PROGRAM_NAME: torch.frombuffer(bytearray(json.dumps(program).encode()), dtype=torch.uint8)}


def _drop_metadata(entries: dict[str, object]) -> dict[str, object]:
    """The metadata of a node holds stack traces with the paths of the exporting machine."""
    return {name: value for name, value in entries.items() if name != "metadata"}


def _read_tensor(name: str, directory: zipfile.Path, payload: Mapping[str, Any]) -> Tensor:
    if payload["use_pickle"]:
        raise DataError(f"{name} is pickled, and loading it could run code; {EXPORT_REMEDY}")
    layout = payload["tensor_meta"]
    dtype = DTYPES.get(layout["dtype"])
    if dtype in (None, torch.bfloat16):
        raise DataError(f"{name} has a reduced precision; {EXPORT_REMEDY}")
    content = bytearray((directory / payload["path_name"]).read_bytes())
    storage = torch.frombuffer(content, dtype=dtype) if content else torch.empty(0, dtype=dtype)
    shape, strides = ([size["as_int"] for size in layout[key]] for key in ("sizes", "strides"))
    return storage.as_strided(shape, strides, layout["storage_offset"]["as_int"])
