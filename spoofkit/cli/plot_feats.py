"""The `plot-feats` command."""

import click

from spoofkit.cli.common import channel_option, pipes_option, upsample_option
from spoofkit.cli.frontend_options import FrontendCommand, frontend_options
from spoofkit.cli.parameters import INPUT_PATH, OUTPUT_PATH
from spoofkit.extraction.frontend_config import select_frontend
from spoofkit.io.audio import AudioOptions


@click.command(cls=FrontendCommand)
@click.option("--utt", "utterance_id", metavar="ID", help="The utterance to plot, if INPUT holds more than one.")
@click.option("--raw", "is_raw", is_flag=True, help="Plot the values themselves instead of standardised columns.")
@channel_option
@upsample_option
@pipes_option
@frontend_options
@click.argument("input_path", type=INPUT_PATH, metavar="INPUT")
@click.argument("output_path", type=OUTPUT_PATH, metavar="IMAGE")
def command(
    utterance_id: str | None,
    is_raw: bool,
    channel: int | None,
    allow_upsample: bool,
    allow_pipes: bool,
    frontend_name: str | None,
    config_names: tuple[str, ...],
    input_path: str,
    output_path: str,
    **flags: str | None,
) -> None:
    """INPUT is an archive, or audio with the options of extract-feats. IMAGE ends in .png, .pdf or .svg.

    \b
    Examples:
      spoofkit plot-feats --utt LA_E_2834763 lfcc.h5 lfcc.png
      spoofkit plot-feats --type fbank --num-mel-bins 80 clip.wav clip.pdf
    """
    from spoofkit.extraction.feature_source import is_archive
    from spoofkit.operations.plot_features import compute_utterance, plot_features, read_utterance

    if not output_path.lower().endswith((".png", ".pdf", ".svg")):
        raise click.UsageError("IMAGE must end in .png, .pdf or .svg.")
    if not is_archive(input_path):
        audio_options = AudioOptions(-1 if channel is None else channel, allow_upsample, allow_pipes)
        frontend, audio_options = select_frontend(frontend_name, config_names, flags, audio_options)
        utterance = compute_utterance(input_path, utterance_id, frontend, audio_options)
    elif frontend_name or config_names or any(flags.values()):
        raise click.UsageError("An archive's features are already computed, so front-end options do not apply.")
    else:
        utterance = read_utterance(input_path, utterance_id)
    plot_features(utterance, is_raw, output_path, [input_path, *config_names])
