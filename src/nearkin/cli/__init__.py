"""The command: options in, text out."""

from nearkin.cli.app import main

__all__ = ["main"]
