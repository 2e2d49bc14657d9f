"""Hold out tasks, draw learning curves, and test the differences."""

from headstart.evaluation.deviance import Deviance, analysis_of_deviance
from headstart.evaluation.significance import holm, paired_t_test

__all__ = ["Deviance", "analysis_of_deviance", "holm", "paired_t_test"]
