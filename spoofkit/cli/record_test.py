"""The `record-test` command."""

import click

from spoofkit.cli.common import create_key_option, log, with_job
from spoofkit.cli.parameters import INPUT_PATH, MODEL_PATH, OUTPUT_PATH
from spoofkit.operations.trial_selection import read_skip_reasons
from spoofkit.runtime.job import Job
from spoofkit.verdicts.record_test import ScoredTestSet, record_test


@click.command()
@create_key_option("The labels of the test set, or its data directory.", is_required=True)
@click.option(
    "--about",
    "data_name",
    metavar="TEXT",
    help="What `check` calls the test set when it quotes error rates.  [default: the name of the key]",
)
@click.option(
    "--audit",
    "audit_path",
    type=INPUT_PATH,
    metavar="AUDIT.json",
    help="What `audit --save` wrote for the system's data. `check` will report the shortcuts in it.",
)
@with_job(resamples=True, networks=True, shards=False)
@click.argument("system_path", type=MODEL_PATH, metavar="SYSTEM.h5")
@click.argument("scores_path", type=INPUT_PATH, metavar="SCORES")
@click.argument("output_path", type=OUTPUT_PATH, metavar="TESTED.h5")
def command(
    job: Job,
    key_path: str,
    data_name: str | None,
    audit_path: str | None,
    system_path: str,
    scores_path: str,
    output_path: str,
) -> None:
    """SCORES are the system's scores on the test set. The copy gives the same scores, and `check` quotes these error
    rates first. They are called held out only if the scores are verified, the speakers are known and new, and the
    system's data has no shortcut. Recordings that trained or calibrated the system are refused.

    A file that `score` wrote is verified at once. Any other is verified by scoring the key's audio, to which the
    options for audio and workers apply.

    \b
    Example:
      spoofkit record-test --key data/eval --about "our 2026 casework set" system.h5 eval.txt tested.h5
    """
    test_set = ScoredTestSet(scores_path, key_path, data_name, audit_path, skipped_ids=read_skip_reasons(scores_path))
    system = record_test(system_path, test_set, output_path, job)
    rates = system.error_rates[0]
    false_alarms = rates.counts.false_alarms
    misses = rates.counts.misses
    log.info(
        f"{output_path}: flags {false_alarms.error_count:,} of {false_alarms.total_count:,} real recordings, "
        f"and misses {misses.error_count:,} of {misses.total_count:,} others"
        + (f"; at most {sum(rates.decided_counts):,} get a verdict" if rates.decided_counts else "")
    )
    for caveat in (*rates.caveats, *system.list_caveats()):
        log.warning("%s: the error rates do not count as held out, because %s", output_path, caveat)
