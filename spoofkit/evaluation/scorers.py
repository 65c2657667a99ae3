"""Where the challenges' scorers depart from the definitions of their metrics, so that `--scorer` can reproduce them."""

from typing import NamedTuple


class Scorer(NamedTuple):
    """The conventions of an evaluation. The defaults follow the definitions.

    Attributes
    ----------
    name : str, optional
        The value of `--scorer`.
    splits_ties : bool
        Equal scores are ranked by class, with an operating point after every trial; see `Ranking`.
    splits_dcf_ties_by_row : bool
        For the minimum DCF of a verification task alone, equal scores are ranked in the order of the trial list.
    assumes_llrs : bool
        The actual DCF and Cllr are computed even if the scores are probabilities.
    inverts_asv_spoof_rate : bool
        The t-DCF takes the fraction of spoofs that given ASV scores reject, in place of the fraction that they accept.
    searches_teer_locally : bool
        The t-EER is searched only around the best point of a coarse grid; see `compute_local_teer`.
    """

    name: str | None = None
    splits_ties: bool = False
    splits_dcf_ties_by_row: bool = False
    assumes_llrs: bool = False
    inverts_asv_spoof_rate: bool = False
    searches_teer_locally: bool = False


DEFAULT_SCORER = Scorer()
SCORERS = {
    "asvspoof2019": Scorer("asvspoof2019", splits_ties=True),
    "asvspoof2021": Scorer("asvspoof2021", splits_ties=True),
    "asvspoof5": Scorer(
        "asvspoof5", splits_ties=True, assumes_llrs=True, inverts_asv_spoof_rate=True, searches_teer_locally=True
    ),
    "voxsrc": Scorer("voxsrc", splits_dcf_ties_by_row=True),
}
