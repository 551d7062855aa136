"""The ten methods of Li Hang's *Statistical Learning Methods*, as scikit-learn estimators.

This is the registry: importing an estimator here makes it known to the service.
"""

from algorithms.adaboost.adaboost import AdaBoostClassifier as AdaBoostClassifier
from algorithms.boosting.estimators import GradientBoostingClassifier as GradientBoostingClassifier
from algorithms.boosting.estimators import GradientBoostingRegressor as GradientBoostingRegressor
from algorithms.loglinear.logistic import LogisticRegression as LogisticRegression
from algorithms.loglinear.maxent import MaxEnt as MaxEnt
from algorithms.mixture.bernoulli_mixture import BernoulliMixture as BernoulliMixture
from algorithms.mixture.gaussian_mixture import GaussianMixture as GaussianMixture
from algorithms.naive_bayes.estimator import NaiveBayes as NaiveBayes
from algorithms.neighbors.estimators import KNeighborsClassifier as KNeighborsClassifier
from algorithms.neighbors.estimators import KNeighborsRegressor as KNeighborsRegressor
from algorithms.neighbors.kdtree import KDTree as KDTree
from algorithms.perceptron.perceptron import Perceptron as Perceptron
from algorithms.sequence.crf.estimator import CRF as CRF
from algorithms.sequence.hmm.estimator import HMM as HMM
from algorithms.svm.classifier import SVC as SVC
from algorithms.trees.decision_tree import DecisionTreeClassifier as DecisionTreeClassifier
from algorithms.trees.decision_tree import DecisionTreeRegressor as DecisionTreeRegressor
