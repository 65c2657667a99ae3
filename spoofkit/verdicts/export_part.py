"""Writing one model of a system as a file of its own."""

from spoofkit.errors import DataError
from spoofkit.io.atomic import StrPath
from spoofkit.models.loading import load_model
from spoofkit.runtime.outputs import create_model_output_type, open_output
from spoofkit.verdicts.calibrated_system import CalibratedSystem


def export_part(system_name: str, part_name: str, output_path: StrPath) -> None:
    """Write the model `part_name`, such as `subsystem1` or `shift`, of the system `system_name` to `output_path`.

    Raises
    ------
    DataError
        If `calibrate` did not write the system, it has no such model, or the model needs an embedder.
    """
    system = load_model(system_name)
    if not isinstance(system, CalibratedSystem):
        raise DataError(f"{system_name}: is of kind {system.kind}, which has no parts; give an output of `calibrate`")
    models = system.get_part_models()
    if part_name not in models:
        raise DataError(f"{system_name}: has no part {part_name!r}; choose from {', '.join(models)}")
    model = models[part_name]
    if model.input_spec.list_embeddings():
        raise DataError(f"{system_name}: the part {part_name} needs an embedder, so it works only inside the system")
    with open_output(output_path, create_model_output_type(model.kind), [system.path]) as output:
        model.save(output.path)
