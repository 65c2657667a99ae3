"""The epochs of `train-nnet`: crops, validation, early stopping and resuming."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import batched
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from spoofkit.models.nnet_data import Crop, CropReader, TrainingSet
from spoofkit.models.nnet_plan import TrainingPlan
from spoofkit.models.nnet_validation import compute_dev_eer, count_epochs_since_improvement, find_best_epoch
from spoofkit.neural.distributed import ProcessGroup
from spoofkit.neural.network_spec import NetworkModule
from spoofkit.runtime.job import Job, get_source_state
from spoofkit.runtime.resume_cache import ResumeCache, run_resumable_iterations
from spoofkit.seeding import create_rng

if TYPE_CHECKING:
    from spoofkit.neural.state_dicts import WeightArrays
    from spoofkit.neural.training import Trainer

log = logging.getLogger(__name__)


class TrainingState(NamedTuple):
    """What is kept after each epoch.

    Attributes
    ----------
    losses, dev_eers : list of float
        The mean loss and, with development data, the EER of each finished epoch.
    trainer_state : mapping of str to ndarray
        The result of `Trainer.export_state`.
    best_weights : mapping of str to ndarray
        The network's weights after the epoch of `find_best_epoch`; empty without development data.
    """

    losses: list[float]
    dev_eers: list[float]
    trainer_state: WeightArrays
    best_weights: WeightArrays


class _EarlyStop(Exception):
    def __init__(self, state: TrainingState) -> None:
        self.state = state


@dataclass(frozen=True)
class TrainingRun:
    """The training of `module` by `plan` on `data`, with validation on any `dev_data`.

    The workers of `job` apply `crop_reader` to this process's shard of each batch of `group`.
    """

    plan: TrainingPlan
    module: NetworkModule
    data: TrainingSet
    dev_data: TrainingSet | None
    crop_reader: CropReader
    group: ProcessGroup
    job: Job

    @property
    def steps_per_epoch(self) -> int:
        """The number of batches in an epoch."""
        return max(1, len(self.data.utterances) // self.plan.batch_size)

    def run_epochs(self, device: str, torch_seed: int, resume_cache: ResumeCache) -> TrainingState:
        """Train `module` in place on `device`, from the last epoch in `resume_cache`, and return the final state."""
        from spoofkit.neural.training import Trainer, TrainerSettings, measure_embedding_dimension

        plan = self.plan
        example = self.crop_reader([Crop(self.data.utterances[0])])[0]
        embedding_dimension = measure_embedding_dimension(plan.network, self.module, example)
        loss = plan.network.create_loss(self.data.list_class_sizes(), embedding_dimension)
        step_count = self.steps_per_epoch * plan.options.epoch_count
        settings = TrainerSettings(plan.learning_rate, step_count, device, plan.uses_mixed_precision, self.group)
        trainer = Trainer(plan.network, self.module, loss, settings)
        try:
            state = run_resumable_iterations(
                resume_cache,
                self._list_inputs(),
                plan.options.epoch_count,
                lambda: TrainingState([], [], trainer.export_state(), {}),
                lambda state, number: self._run_epoch(trainer, torch_seed, state, number),
            )
        except _EarlyStop as stop:
            state = stop.state
            log.info(
                "stopping early: the dev EER did not fall in the last %d epochs", plan.options.early_stopping_epochs
            )
        trainer.restore_state(state.trainer_state)
        return state

    def _list_inputs(self) -> list[object]:
        """Return everything that the result depends on."""
        plan = self.plan
        init_digest = plan.init_spec.sha256 if plan.init_spec else None
        inputs: list[object] = [plan.to_dict(), plan.input_spec.to_dict(), init_digest, self.crop_reader]
        for data in filter(None, (self.data, self.dev_data)):
            inputs += [data.utterances, list(map(get_source_state, data.utterances)), data.class_indices]
        return inputs

    def _run_epoch(self, trainer: Trainer, torch_seed: int, state: TrainingState, number: int) -> TrainingState:
        from spoofkit.neural.state_dicts import export_weights

        max_epochs = self.plan.options.early_stopping_epochs
        if max_epochs and state.dev_eers and count_epochs_since_improvement(state.dev_eers) >= max_epochs:
            raise _EarlyStop(state)
        trainer.restore_state(state.trainer_state)
        rng = create_rng(self.plan.options.seed, "epoch", str(number))
        index_batches = np.array_split(rng.permutation(len(self.data.utterances)), self.steps_per_epoch)
        crops = self._draw_crops(rng, number)
        crop_batches = [[crops[index] for index in indices[self.group.shard_slice]] for indices in index_batches]
        label = f"epoch {number}/{self.plan.options.epoch_count}"
        feature_batches = self.job.workers.map(self.crop_reader, crop_batches, label)
        batches = zip(feature_batches, (self.data.class_indices[indices] for indices in index_batches), strict=True)
        losses = [*state.losses, trainer.run_epoch(batches, (number - 1) * self.steps_per_epoch, torch_seed)]
        if self.dev_data is None:
            log.info("%s: loss %.4f", label, losses[-1])
            return TrainingState(losses, [], trainer.export_state(), {})

        dev_eers = [*state.dev_eers, self._measure_dev_eer(trainer, self.dev_data)]
        log.info("%s: loss %.4f, dev EER %.2f %%", label, losses[-1], 100 * dev_eers[-1])
        best_weights = state.best_weights
        if find_best_epoch(dev_eers) == number:
            best_weights = {name: array.copy() for name, array in export_weights(self.module).items()}
        return TrainingState(losses, dev_eers, trainer.export_state(), best_weights)

    def _draw_crops(self, rng: np.random.Generator, epoch_number: int) -> Sequence[Crop]:
        """Return a crop of each utterance. The draws do not depend on the class, so they give no clue to it."""
        utterances = self.data.utterances
        first_samples = rng.integers(np.maximum(0, self.data.sample_counts - self.crop_reader.crop_length) + 1)
        channel_count = len(self.crop_reader.channels)
        channel_indices = rng.integers(max(1, channel_count), size=len(utterances))
        is_augmented = rng.random(len(utterances)) < (self.plan.options.channel_probability if channel_count else 0)
        return [
            Crop(
                utterance,
                int(first_samples[index]),
                int(channel_indices[index]) if is_augmented[index] else None,
                epoch_number,
            )
            for index, utterance in enumerate(utterances)
        ]

    def _measure_dev_eer(self, trainer: Trainer, dev_data: TrainingSet) -> float:
        """Each utterance gives its first crop, without augmentation."""
        indices = np.arange(len(dev_data.utterances))[self.group.shard_slice]
        crops = [Crop(dev_data.utterances[index]) for index in indices]
        crop_batches = list(batched(crops, self.plan.batch_size // self.group.size, strict=False))
        embeddings = trainer.embed_batches(self.job.workers.map(self.crop_reader, crop_batches, "validating"))
        shards = self.group.gather_values((embeddings, dev_data.class_indices[indices]))
        all_embeddings = np.concatenate([batch for batches, _ in shards for batch in batches])
        class_indices = np.concatenate([shard_class_indices for _, shard_class_indices in shards])
        return compute_dev_eer(self.plan.network, self.module, all_embeddings, class_indices)
