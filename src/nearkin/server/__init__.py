"""The report's page, live, and a saved model's answers over HTTP. `guard` decides which requests reach the `routes`."""

from nearkin.server.routes import create_app
