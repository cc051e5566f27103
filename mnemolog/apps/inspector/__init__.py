"""The web inspector: the files in `static`, and the routes that only they call."""
