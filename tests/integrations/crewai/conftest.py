import os
import tempfile

# Where crewAI keeps files of its own, from the moment that it is imported.
_folder = tempfile.TemporaryDirectory()
os.environ.update(CREWAI_STORAGE_DIR=_folder.name, OTEL_SDK_DISABLED="true")
