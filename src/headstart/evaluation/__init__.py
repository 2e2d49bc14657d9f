"""Hold out tasks, draw learning curves, and test the differences."""

from headstart.evaluation.deviance import Deviance, analysis_of_deviance
from headstart.evaluation.significance import holm, paired_t_test
from headstart.evaluation.training_sets import nested_sets

__all__ = ["Deviance", "analysis_of_deviance", "holm", "nested_sets", "paired_t_test"]
