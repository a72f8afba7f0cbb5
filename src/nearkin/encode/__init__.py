"""From a table's features to the coordinates that are searched.

An encoder turns one column into a block of coordinates. It is a frozen dataclass, so its fields are its stored form:
the tables that it looks values up in, not the recipe that made them. A `Space` has one for each column.
"""

from nearkin.encode.block import Block
from nearkin.encode.category import Category
from nearkin.encode.embedding import Embedding
from nearkin.encode.features import Features
from nearkin.encode.number import SCALES, Number
from nearkin.encode.place import Place
from nearkin.encode.space import Encoder, Space
from nearkin.encode.text import Text
