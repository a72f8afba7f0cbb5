"""What tuning produces and prediction uses: the `settings`, the guide's `trees`, the `class_vote` and `intervals`."""

from nearkin.fitted.settings import Options, Settings
