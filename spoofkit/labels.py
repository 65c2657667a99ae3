"""The words that label a trial, and the three classes that they denote."""

POSITIVE = 0
NONTARGET = 1
SPOOF = 2
CLASSES = (POSITIVE, NONTARGET, SPOOF)

LABELS = {
    **dict.fromkeys(("bonafide", "genuine", "real", "original", "human", "target", "tgt"), POSITIVE),
    **dict.fromkeys(("nontarget", "impostor", "imposter", "imp"), NONTARGET),
    **dict.fromkeys(("spoof", "spoofed", "fake", "disguised"), SPOOF),
}
"""The class of each normalised label word."""

SPEAKER_LABELS = ("target", "tgt", "nontarget", "impostor", "imposter", "imp")
"""The label words that describe a verification trial, as opposed to an utterance."""

_PUNCTUATION = str.maketrans("", "", " -_")


def normalise_label(text: str) -> str:
    """Return `text` in lower case without spaces, hyphens and underscores, so `Bona-fide` gives `bonafide`."""
    return text.lower().translate(_PUNCTUATION)
