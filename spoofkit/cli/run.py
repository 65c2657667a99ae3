"""The `run` command."""

import os
import shutil
import sys
from pathlib import Path

import click

from spoofkit.errors import DataError
from spoofkit.resources import get_resource_directory

_RECIPE_NAMES = sorted(script.parent.name for script in get_resource_directory("recipes").glob("*/run.sh"))
_COPIED_DIRECTORY_NAMES = ("recipes", "conf")
_EXECUTABLE_MODE = 0o755


@click.command(context_settings={"allow_interspersed_args": False}, epilog=f"Recipes: {', '.join(_RECIPE_NAMES)}.")
@click.option(
    "--copy",
    "copy_directory",
    metavar="DIR",
    type=Path,
    help="Copy the recipes and conf files into DIR, and run nothing.",
)
@click.argument("recipe_name", type=click.Choice(_RECIPE_NAMES), metavar="RECIPE")
@click.argument("recipe_arguments", nargs=-1, type=click.UNPROCESSED, metavar="[OPTIONS]...")
def command(copy_directory: Path | None, recipe_name: str, recipe_arguments: tuple[str, ...]) -> None:
    """Options after RECIPE go to the recipe; `spoofkit run RECIPE --help` lists them.

    \b
    Examples:
      spoofkit run demo --work exp/demo
      spoofkit run asvspoof2019_la --corpus LA --work exp/la
      spoofkit run --copy mine asvspoof2019_la
    """
    match recipe_arguments:
        case ("--copy", path):
            copy_directory = Path(path)
            recipe_arguments = ()
    if copy_directory is None:
        script_path = str(get_resource_directory("recipes") / recipe_name / "run.sh")
        os.execvpe("bash", ["bash", script_path, *recipe_arguments], os.environ | {"SPOOFKIT_PYTHON": sys.executable})
    if recipe_arguments:
        raise click.UsageError("--copy runs nothing, so the recipe's options do not apply.")
    _copy_recipes(copy_directory)
    click.echo(copy_directory / "recipes" / recipe_name / "run.sh")


def _copy_recipes(output_directory: Path) -> None:
    target_paths = [output_directory / name for name in _COPIED_DIRECTORY_NAMES]
    for target_path in target_paths:
        if target_path.exists():
            raise DataError(f"{target_path}: exists, and may hold your edits; choose another directory")
    for target_path in target_paths:
        shutil.copytree(get_resource_directory(target_path.name), target_path, copy_function=shutil.copyfile)
    for path in (*target_paths, *output_directory.glob("recipes/*/"), *output_directory.glob("recipes/*/run.sh")):
        path.chmod(_EXECUTABLE_MODE)  # the installed directories may be read-only
