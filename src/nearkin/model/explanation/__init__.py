"""One row's answer, with all that led to it.

`build` works everything out for a batch of rows, and puts each in a plain `record`. `wording` then says it in words,
once, as a `view`, which the terminal prints, JSON carries and the page lays out. `details` lists the voters.
"""

from nearkin.model.explanation.details import details
from nearkin.model.explanation.record import GUIDE, ClassExplanation, Explanation, NumberExplanation, Voter
from nearkin.model.explanation.view import Bar, Case, Caution, View, WhatIf
