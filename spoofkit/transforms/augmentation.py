"""Data augmentation: copies of each utterance at other speeds, through channels, in noise and by copy synthesis."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, product
from operator import itemgetter

from spoofkit.errors import DataError
from spoofkit.io.atomic import StrPath
from spoofkit.io.datadir import DataDir
from spoofkit.labels import LABELS, POSITIVE, normalise_label
from spoofkit.runtime.job import Job
from spoofkit.seeding import create_rng
from spoofkit.transforms.additive_noise import DEFAULT_SAMPLE_FREQUENCY, AdditiveNoise
from spoofkit.transforms.base import Transform, TransformChain
from spoofkit.transforms.channel import Channel, open_channels
from spoofkit.transforms.channel_spec import ChannelSpec
from spoofkit.transforms.copy_synthesis import CopySynthesis
from spoofkit.transforms.derived_directory import write_derived_directory
from spoofkit.transforms.noise_sources import open_noise_source
from spoofkit.transforms.speed import SpeedPerturbation
from spoofkit.transforms.stream import Audio

_CLEAN = "clean"


@dataclass(frozen=True, kw_only=True)
class AugmentationOptions:
    """Which copies `augment_corpus` writes: for each speed, a clean one and one per channel and per noise and SNR.

    Attributes
    ----------
    speeds : sequence of float
        Speed factors. Each but 1 makes new speakers.
    channels : sequence of ChannelSpec
        Transforms or chains of them, from `parse_channel`.
    noises : sequence of str
        "white", "babble", or paths of noise recordings.
    snrs : sequence of float
        Signal-to-noise ratios in dB.
    sample_frequency : int
        Sample rate in Hz of the features, in whose band the SNRs hold.
    babble_path : str, optional
        The speech that babble is mixed from.
    vocoders : sequence of str
        If given, each bona fide utterance also gets one spoofed copy, by one of these.
    draw_count : int, optional
        Write only this many of each utterance's copies, drawn without replacement.
    seed : int
        Seed of all randomness.
    """

    speeds: Sequence[float] = (1,)
    channels: Sequence[ChannelSpec] = ()
    noises: Sequence[str] = ()
    snrs: Sequence[float] = ()
    sample_frequency: int = DEFAULT_SAMPLE_FREQUENCY
    babble_path: str | None = None
    vocoders: Sequence[str] = ()
    draw_count: int | None = None
    seed: int = 0


def augment_corpus(data: DataDir, options: AugmentationOptions, output_path: StrPath, job: Job) -> DataDir:
    """Write the copies of `data` that `options` describes to `output_path`, and return that directory's contents."""
    if options.vocoders and not data.columns.get("label"):
        raise DataError("--copy-synthesis fakes only real speech, so it needs a data directory with utt2label")
    # A derived seed keeps this training noise distinct from the test noise that add-noise makes with the same --seed.
    seed = int(create_rng(options.seed, "augment").integers(1 << 32))
    conditions: dict[str, Transform | Channel] = {_CLEAN: TransformChain(transforms=())}
    specs_by_label = _label_channels(options)
    channels, input_paths = open_channels(list(specs_by_label.values()), data, seed, job)
    conditions |= zip(specs_by_label, channels, strict=True)
    for noise in dict.fromkeys(options.noises):
        source, source_paths = open_noise_source(noise, options.babble_path, seed, job)
        input_paths += source_paths
        noise_name = os.path.splitext(os.path.basename(os.path.normpath(noise)))[0].replace(" ", "_")
        noise_conditions = {
            f"{noise_name}-{snr:g}": AdditiveNoise(
                snr=snr, source=source, sample_frequency=options.sample_frequency, seed=seed
            )
            for snr in options.snrs
        }
        if conditions.keys() & noise_conditions.keys():
            raise DataError(f"--noise {noise}: another noise is also called {noise_name}; rename one")
        conditions |= noise_conditions
    augmenter = _Augmenter(options, conditions)
    return write_derived_directory(data, augmenter.generate_copies, output_path, job, "augmenting", input_paths)


def _label_channels(options: AugmentationOptions) -> dict[str, ChannelSpec]:
    """Return the distinct channels by their condition name. Their noise inherits `options.sample_frequency`."""
    specs_by_label: dict[str, ChannelSpec] = {}
    for spec in options.channels:
        label = spec.format_label()
        completed_spec = spec.add_default_options(AdditiveNoise.name, {"sample_frequency": options.sample_frequency})
        if specs_by_label.setdefault(label, completed_spec) != completed_spec:
            raise DataError(f"--through: two channels are both called {label}; rename the path of one")
    return specs_by_label


@dataclass(frozen=True)
class _Augmenter:
    options: AugmentationOptions
    conditions: Mapping[str, Transform | Channel]

    def generate_copies(self, audio: Audio, utterance_id: str) -> Iterator[tuple[str, Audio]]:
        audio = audio.add_columns(source=utterance_id, condition=_CLEAN)
        is_bonafide = LABELS.get(normalise_label(audio.columns.get("label", ""))) == POSITIVE
        if is_bonafide and self.options.vocoders:
            copy_synthesis = CopySynthesis(vocoders=tuple(self.options.vocoders), seed=self.options.seed)
            vocoder, _ = copy_synthesis.draw_vocoder(utterance_id)
            yield f"{utterance_id}-{vocoder}", copy_synthesis(audio, utterance_id)
        for speed, treatments in groupby(self._draw_treatments(utterance_id), itemgetter(0)):
            # Another speed moves the pitch and the formants, so it counts as another speaker.
            speed_suffix = "" if speed == 1 else f"-speed{speed:g}"
            perturbed_audio = SpeedPerturbation(factor=speed)(audio, utterance_id)
            speaker_id = audio.columns["spk"] + speed_suffix
            for _, condition in treatments:
                copy_id = utterance_id + speed_suffix + ("" if condition == _CLEAN else f"-{condition}")
                labelled_audio = perturbed_audio.add_columns(spk=speaker_id, condition=condition)
                yield copy_id, self.conditions[condition](labelled_audio, copy_id)

    def _draw_treatments(self, utterance_id: str) -> list[tuple[float, str]]:
        """Return the (speed, condition) pairs of one utterance, grouped by speed."""
        treatments = list(dict.fromkeys(product(self.options.speeds, self.conditions)))
        if not self.options.draw_count:
            return treatments
        indices = create_rng(self.options.seed, "treatments", utterance_id).permutation(len(treatments))
        return [treatments[index] for index in sorted(indices[: self.options.draw_count])]
