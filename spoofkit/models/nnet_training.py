"""Training or fine-tuning a network on random crops of audio."""

import logging
import os
from contextlib import ExitStack
from typing import TYPE_CHECKING, override

import numpy as np

from spoofkit.errors import DataError, format_count
from spoofkit.extraction.embedder import load_network, read_embedder_provenance
from spoofkit.extraction.recording_source import RecordingSource
from spoofkit.io.atomic import StrPath
from spoofkit.io.provenance import Provenance
from spoofkit.models.base import ModelMetadata
from spoofkit.models.nnet import NetworkModel
from spoofkit.models.nnet_data import CropReader, TrainingSet, read_training_set
from spoofkit.models.nnet_epochs import TrainingRun, TrainingState
from spoofkit.models.nnet_plan import NetworkTrainingOptions, TrainingPlan, create_training_plan
from spoofkit.models.nnet_validation import find_best_epoch
from spoofkit.neural.distributed import ProcessGroup
from spoofkit.neural.options import PretrainedSettings
from spoofkit.neural.pretrained_weights import list_model_inputs
from spoofkit.runtime.job import Job
from spoofkit.runtime.outputs import create_model_output_type, open_output
from spoofkit.runtime.resume_cache import ResumeCache
from spoofkit.seeding import create_rng
from spoofkit.transforms.channel import open_channels

if TYPE_CHECKING:
    from spoofkit.neural.checkpoints import LoadedNetwork

__all__ = ["NetworkTrainingOptions", "train_network"]

log = logging.getLogger(__name__)

_MAX_TORCH_SEED = 1 << 48
_MIN_CROPS_PER_PROCESS = 2  # Batch normalisation needs two.


class _ReadOnlyResumeCache(ResumeCache):
    """The resume cache as the other processes of a group see it. Only the first process writes."""

    @override
    def create_directory(self) -> bool:
        return self.directory is not None

    @override
    def write_value(self, name: str, value: object) -> None:
        pass


def train_network(
    source: RecordingSource, output_path: StrPath, options: NetworkTrainingOptions, job: Job
) -> NetworkModel:
    """Train on the recordings of `source`, write the model to `output_path`, and return it.

    The workers of `job` compute the features. An interrupted run resumes after its last finished epoch. Under torchrun,
    every process trains and returns the model, and the first one writes it.
    """
    group = ProcessGroup.from_environment()
    device_name = group.select_device(job.device_options.device)
    plan = create_training_plan(options, device_name)
    dev_source = RecordingSource(options.dev_path) if options.dev_path else None
    channels, channel_paths = open_channels(options.channels, source.data, options.seed, job)
    input_paths = [*source.data.list_files(), options.key_path, options.dev_key_path, *channel_paths]
    input_paths += dev_source.data.list_files() if dev_source else []
    input_paths += list_model_inputs(plan.init_spec.path) if plan.init_spec else []
    crop_length = round(plan.crop_seconds * plan.input_spec.frontend.sample_frequency)
    crop_reader = CropReader(plan.input_spec, job.audio_options, crop_length, tuple(channels))

    with ExitStack() as stack:
        output = None
        if group.rank == 0:
            output_type = create_model_output_type(NetworkModel.kind)
            output = stack.enter_context(open_output(output_path, output_type, input_paths, job))
        data = _read_data(plan, source, options.key_path, job)
        dev_data = _read_data(plan, dev_source, options.dev_key_path, job) if dev_source else None
        _check_data(plan, data, dev_data, group)
        resume_cache = job.state.resume_cache if output else _ReadOnlyResumeCache(output_path)

        from spoofkit.neural.training import configure_torch

        torch_seed = int(create_rng(options.seed, "nnet").integers(_MAX_TORCH_SEED))
        initial_network = load_network(plan.init_spec) if plan.init_spec else None
        with configure_torch(torch_seed, job.workers.worker_count), group.connect_processes(device_name):
            network = _create_network(plan, initial_network)
            run = TrainingRun(plan, network.module, data, dev_data, crop_reader, group, job)
            state = run.run_epochs(device_name, torch_seed, resume_cache)
        model = _create_model(plan, network, data, state)
        if output:
            model.save(output.path)
    return model


def _read_data(plan: TrainingPlan, source: RecordingSource, key_path: str | None, job: Job) -> TrainingSet:
    if not key_path and os.path.isdir(source.path) and "label" in source.data.columns:
        key_path = source.path
    return read_training_set(source, key_path, plan.network.task, plan.input_spec.frontend.sample_frequency, job)


def _check_data(plan: TrainingPlan, data: TrainingSet, dev_data: TrainingSet | None, group: ProcessGroup) -> None:
    min_batch_size = _MIN_CROPS_PER_PROCESS * group.size
    if min(plan.batch_size, len(data.utterances)) < min_batch_size:
        raise DataError(
            f"{group.size} processes need batches of {min_batch_size} or more; raise --batch-size, or start fewer"
        )
    if dev_data is None:
        return
    shared_count = np.count_nonzero(data.provenance.find_overlap(dev_data.identities).has_seen_recording)
    if shared_count:
        raise DataError(
            f"{plan.options.dev_path}: shares {format_count(int(shared_count), 'recording')} with the training data, "
            "so it cannot show overfitting; make separate sets with `spoofkit split-data`"
        )


def _create_network(plan: TrainingPlan, initial_network: LoadedNetwork | None) -> LoadedNetwork:
    """Return the network to train: a new one, `initial_network`, or a self-supervised one with a new head."""
    from spoofkit.neural.checkpoints import LoadedNetwork, new_network

    if initial_network is None:
        return LoadedNetwork(plan.network, new_network(str(plan.options.architecture)), PretrainedSettings())
    if initial_network.spec.name == plan.network.name:
        return initial_network
    from spoofkit.neural.modules.ssl_pooling import add_head_weights

    _, encoder, settings = initial_network
    return LoadedNetwork(
        plan.network, plan.network.restore_module(add_head_weights(encoder), settings.config), settings
    )


def _create_model(plan: TrainingPlan, network: LoadedNetwork, data: TrainingSet, state: TrainingState) -> NetworkModel:
    from spoofkit.neural.state_dicts import export_weights

    provenance = data.provenance
    if plan.init_spec:
        provenance = Provenance.combine([provenance, read_embedder_provenance(plan.init_spec)])
    statistics = {"utterances": len(data.utterances), "classes": len(data.list_class_sizes()), "losses": state.losses}
    if state.dev_eers:
        best_epoch = find_best_epoch(state.dev_eers)
        statistics |= {"dev_eers": state.dev_eers, "best_epoch": best_epoch}
        log.info("keeping epoch %d, with a dev EER of %.2f %%", best_epoch, 100 * min(state.dev_eers))
    metadata = ModelMetadata(plan.input_spec, plan.to_dict() | statistics, provenance)
    weights = state.best_weights or export_weights(network.module)
    return NetworkModel(metadata, plan.network.name, weights, network.settings.config)
