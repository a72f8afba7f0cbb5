"""The report's page, live, and a saved model's answers over HTTP.

`running` listens and stops. `guard` decides which requests reach the `routes`, and `posted_rows` reads their rows.
"""

from nearkin.server.routes import create_app
