"""`validate-data`."""

from support import run_command, run_expecting_error, write_lines


def test_summary_gives_counts_and_sample_rates(clips):
    write_lines("data/wav.scp", clips.items())
    write_lines("data/utt2spk", ["a s1", "b s1", "c s2"])
    write_lines("data/spk2utt", ["s1 a b", "s2 c"])
    assert run_command("validate-data", "data").stdout == "data: 3 utterances, 2 speakers, 0.001 hours; 3 at 16000 Hz\n"


def test_error_lists_every_problem(clips):
    write_lines("data/wav.scp", clips.items())
    write_lines("data/spk2utt", ["s1 a b", "s2 c"])
    write_lines("data/utt2spk", ["a s1", "c s1", "d s2"])
    write_lines("data/utt2label", ["a real", "b fake", "c maybe"])
    clips["c"].write_bytes(clips["c"].read_bytes()[:9000])
    message = run_expecting_error("validate-data", "data")
    for problem in ("lacks 1 utterance: b", "without audio: d", "disagrees", "'maybe' (line 3)", "is cut"):
        assert problem in message
