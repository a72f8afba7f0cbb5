"""What each stored class and field is called in a model file, whatever the code calls it. These never change.

An entry has the class's name, and then those of its fields in their order. A new field goes last, with a default that
gives older files their old answers.
"""

from nearkin.data import Classes, Dataset, Numbers
from nearkin.encode import Block, Category, Embedding, Features, Number, Place, Space, Text
from nearkin.encode.linear import Linear
from nearkin.encode.terms import Vocabulary
from nearkin.fitted import Options, Settings
from nearkin.fitted.intervals import IntervalCalibrator
from nearkin.fitted.trees import Guide, Input
from nearkin.tables import Column, Plan
from nearkin.tables.parsing.conversion import Conversion
from nearkin.tables.parsing.dates import Calendar
from nearkin.tables.parsing.notation import Notation
from nearkin.tables.parsing.slot import Slot

STORED_NAMES: dict[type, str] = {
    Plan: "Plan columns header label id set_aside named decimal target group time time_column separator",
    Column: "Column name kind categories unit day_first fractions decimal duration forced length longitude notation "
    "words part_of same calendar slot is_width",
    Notation: "Notation slots unused in_text is_one_amount",
    Slot: "Slot before after conversions words currencies unit size template has_ranges",
    Conversion: "Conversion dimension unit size factors is_usual language",
    Calendar: "Calendar language last_year is_dotted",
    Options: "Options k metric weights scale plain recall",
    Dataset: "Dataset features target groups times guide_scores parents",
    Features: "Features values kinds wide places forced projected same parts",
    Classes: "Classes values count weights",
    Numbers: "Numbers values capped",
    Settings: "Settings k metric weights scale space accuracy_by_k error_by_k column_order guide likeness base_weight "
    "base_rates estimator reach recall guide_weight for_near_copies near_copy_radius",
    Guide: "Guide inputs levels splits values unit",
    Input: "Input column score cuts",
    IntervalCalibrator: "Estimator by_ratio center unit never_negative adjustment doubt below above exact_floor",
    Space: "Space encoders column_weights",
    Number: "Number center spread knots table",
    Category: "Category table",
    Block: "Block widths scales",
    Text: "Text widths scales guide vocabulary topics",
    Embedding: "Embedding widths scales guide center radius",
    Place: "Place widths scales center",
    Linear: "Linear coefficients offsets",
    Vocabulary: "Vocabulary hashes idf",
}
