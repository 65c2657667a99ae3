"""Print docs/reference.md from the commands' and the recipes' own help. `make reference` runs it."""

import re

import click

from spoofkit.cli import COMMAND_SUMMARIES, spoofkit
from spoofkit.resources import get_resource_directory

print("# Command reference\n\nThis page is generated from `--help` by `make reference`.")
root_context = click.Context(spoofkit, info_name="spoofkit", terminal_width=120, **spoofkit.context_settings)
for title, command_names in COMMAND_SUMMARIES.items():
    print(f"\n## {title}")
    for name in command_names:
        command = spoofkit.get_command(root_context, name)
        print(f"\n### {name}\n\n```text\n{command.get_help(click.Context(command, root_context, name))}\n```")
print("\n## Options of the recipes")
for script_path in sorted(get_resource_directory("recipes").glob("*/run.sh")):
    usage = re.sub(r"(?m)^# ?", "", script_path.read_text().split("\n\n")[0].partition("\n")[2])
    print(f"\n### run {script_path.parent.name}\n\n```text\n{usage}\n```")
