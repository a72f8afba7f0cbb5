"""One web page on a model. All is computed here; the page's script only draws it."""

from nearkin.report.document import render

__all__ = ["render"]
