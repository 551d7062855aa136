"""The ten methods of Li Hang's *Statistical Learning Methods*, as scikit-learn estimators."""

from algorithms.adaboost import *  # noqa: F403
from algorithms.boosting import *  # noqa: F403
from algorithms.loglinear import *  # noqa: F403
from algorithms.mixture import *  # noqa: F403
from algorithms.naive_bayes import *  # noqa: F403
from algorithms.neighbors import *  # noqa: F403
from algorithms.perceptron import *  # noqa: F403
from algorithms.sequence import *  # noqa: F403
from algorithms.svm import *  # noqa: F403
from algorithms.trees import *  # noqa: F403
