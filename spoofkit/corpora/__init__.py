"""Corpora. Each module that defines a named `Corpus` subclass adds a corpus to `prepare-data`."""

from spoofkit.corpora.base import Corpus
from spoofkit.registry import Registry

CORPORA = Registry[Corpus](Corpus, "corpus", __name__, "spoofkit.corpora")
