"""One row's answer with its voters. `build` makes them, and the others are the results and their wording."""

from nearkin.model.explanation.base import GUIDE, Explanation, Voter
from nearkin.model.explanation.classes import ClassExplanation
from nearkin.model.explanation.numbers import NumberExplanation
