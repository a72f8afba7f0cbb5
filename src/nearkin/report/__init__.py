"""One web page on a model, as a file or live. All is worked out and worded here; the page's scripts only show it.

`document` fills in the templates. It takes the `rows`, lays them out as the `columns` of a list, with `fields` for the
form and `axes` for the plot, and words each row's answer in `answers`. `conclusion` and `quality` say how good the
model is.
"""

from nearkin.report.document import render

__all__ = ["render"]
