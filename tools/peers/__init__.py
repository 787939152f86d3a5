"""The shipped models as PyTorch's users would write them, for the tests and the benchmark."""

from peers.resnet20_v2 import ResNet20Recipe
from peers.resnet50 import NvidiaRecipe
from peers.training import Recipe

# Each model's default recipe, by the name of its file in models/.
RECIPES: dict[str, type[Recipe]] = {"resnet20_v2": ResNet20Recipe, "resnet50": NvidiaRecipe}
