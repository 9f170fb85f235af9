"""The two ways from data to a model: the papers' loop, and our own recipes."""

from tsda.config import RecipeConfig, RunConfig
from tsda.trainers.base import Result, Trainer
from tsda.trainers.paper import PaperTrainer
from tsda.trainers.recipe import RecipeTrainer

__all__ = ["Result", "Trainer", "trainer_for"]


def trainer_for(config: RunConfig) -> type[Trainer]:
    return RecipeTrainer if isinstance(config, RecipeConfig) else PaperTrainer
