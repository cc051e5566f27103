"""Documents: finding them in a folder, reading each kind, and cutting them into sections."""
