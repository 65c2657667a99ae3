"""The commands that read lists, archives and models, at two corpus sizes and on all cores."""

from collections import defaultdict
from pathlib import Path

from harness import (
    Heading,
    get_clip_label,
    measure_command,
    read_manifest,
    write_wav_list,
)

SIZES = (10_000, 100_000)
COMMANDS = {
    "split-data": "--parts train=80,dev=20 data parts",
    "prepare-data": "--key data/utt2label folder data prepared",
    "extract-feats, in 2 shards": "--shard 1/2 data 1.h5 && spoofkit extract-feats --shard 2/2 data 2.h5",
    "merge": "1.h5 2.h5 feats.h5",
    "info": "feats.h5",
    "plot-feats": "--utt u0000007 feats.h5 feats.png",
    "fuse, archives": "--method concat feats.h5 feats.h5 fused.h5",
    "copy-feats, pooling": "--pool mean-std feats.h5 vectors.h5",
    "train-gmm, a UBM": "--components 64 --iters 2 feats.h5 ubm.h5",
    "train-gmm, two classes": "--key data --components 64 --iters 2 feats.h5 gmm.h5",
    "train-ivector": "--rank 50 --iters 2 ubm.h5 feats.h5 ivector.h5",
    "extract-embeddings": "--model ivector.h5 feats.h5 ivectors.h5",
    "train-plda": "data/utt2spk ivectors.h5 plda.h5",
    "train-svm": "--key data vectors.h5 svm.h5",
    "train-backend": "--key data vectors.h5 backend.h5",
    "enroll": "plda.h5 data ivectors.h5 speakers.h5",
    "score, 10 trials each": "--trials trials speakers.h5 ivectors.h5 verified.txt",
    "calibrate": "gmm.h5 data system.h5",
    "score, an archive": "system.h5 feats.h5 scores.txt",
    "fuse, scores": "--method logistic --key data scores.txt scores.txt fused.txt",
    "record-test": "--key data system.h5 scores.txt tested.h5",
    "eval-metrics, with intervals": "--key data --bootstrap 1000 scores.txt",
    "report": "--key data scores.txt report.html",
}


def write_corpus(count):
    """Write `count` distinct half-second segments. The numbers of speakers and trials grow with `count`."""
    clips = read_manifest()
    lists = defaultdict(list)
    lists["data/wav.scp"] = [f"r{index} wav/{index}.wav" for index in range(len(clips))]
    speakers = [f"{clips[index % len(clips)]['speaker']}-{index // len(clips)}" for index in range(count)]
    for index, speaker in enumerate(speakers):
        utterance_id = f"u{index:07}"
        repetition, clip = divmod(index, len(clips))
        lists["data/segments"].append(f"{utterance_id} r{clip} {0.2 + repetition / 99:.3f} {0.7 + repetition / 99:.3f}")
        lists["data/utt2spk"].append(f"{utterance_id} {speaker}")
        lists["data/utt2label"].append(f"{utterance_id} {get_clip_label(clips[clip])}")
        lists["trials"] += [
            f"{claimed_speaker} {utterance_id}"
            for claimed_speaker in {speakers[(index + 997 * trial_index) % count] for trial_index in range(10)}
        ]
    Path("data").mkdir(exist_ok=True)
    for name, lines in lists.items():
        Path(name).write_text("\n".join(lines) + "\n")


def measure_growth():
    """Yield the cost of each command at each of `SIZES`."""
    write_wav_list("clips", len(read_manifest()))
    costs = defaultdict(list)
    for count in SIZES:
        write_corpus(count)
        for name, suffix in COMMANDS.items():
            costs[name].append(measure_command(f"spoofkit {name.partition(',')[0]} {suffix}", single_core=False))
    yield Heading(("Command", *(f"{count:,} utterances" for count in SIZES)))
    for name, command_costs in costs.items():
        command, comma, suffix = name.partition(",")
        yield f"`{command}`{comma}{suffix}", *map(str, command_costs)
