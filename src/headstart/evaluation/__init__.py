"""Hold out tasks, draw learning curves, and test the differences."""

from headstart.evaluation.splitting.training_sets import nested_sets
from headstart.evaluation.statistics.deviance import Deviance, analysis_of_deviance
from headstart.evaluation.statistics.significance import holm, paired_t_test

__all__ = ["Deviance", "analysis_of_deviance", "holm", "nested_sets", "paired_t_test"]
