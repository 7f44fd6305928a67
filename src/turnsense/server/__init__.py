"""Serve a model over HTTP. `app.create_app` builds the application, and `running.run` serves it."""
