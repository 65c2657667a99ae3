"""The `export-part` command."""

import click

from spoofkit.cli.parameters import MODEL_PATH, OUTPUT_PATH
from spoofkit.verdicts.export_part import export_part


@click.command()
@click.argument("system_name", type=MODEL_PATH, metavar="SYSTEM.h5")
@click.argument("part_name", metavar="PART")
@click.argument("output_path", type=OUTPUT_PATH, metavar="MODEL.h5")
def command(system_name: str, part_name: str, output_path: str) -> None:
    """PART is subsystem1, subsystem2 and so on, or shift. The model can be scored, or calibrated on other recordings.

    \b
    Example:
      spoofkit export-part pitch-shift shift estimator.h5
    """
    export_part(system_name, part_name, output_path)
