"""metrics.py KEY SCORES: the EER from a pandas join and scikit-learn's ROC curve."""

import sys

import numpy as np
import pandas
from sklearn.metrics import roc_curve

key, scores = (pandas.read_csv(path, sep=" ", header=None) for path in sys.argv[1:])
trials = key.merge(scores, on=[0, 1])
false_alarm_rates, hit_rates, _ = roc_curve(trials.iloc[:, 2] == "target", trials.iloc[:, -1])
print(np.interp(0, false_alarm_rates + hit_rates - 1, false_alarm_rates))
