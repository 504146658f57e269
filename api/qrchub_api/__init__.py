"""The REST interface. Start at `qrchub_api.app.create_app`."""
