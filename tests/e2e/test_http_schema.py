"""schemathesis finds no server error, and no answer that differs from /openapi.json."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.serving import api_of, ok

# For a long run: SCHEMA_EXAMPLES=100 SCHEMA_SEED=2 pytest --slow -s tests/e2e/test_http_schema.py
EXAMPLES, SEED = os.environ.get("SCHEMA_EXAMPLES", "3"), os.environ.get("SCHEMA_SEED", "1")
CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance"


@pytest.mark.timeout(0 if int(EXAMPLES) > 10 else 600)
@pytest.mark.slow
def test_generated_requests_cause_no_server_error(embedded, tmp_path):
    memory = embedded.open()
    # The generator's favourite name, so that its reads find something.
    space = memory.space("0")
    space.short_term.add_message("0", "user", "I live in Lisbon", id="0")
    space.working.create_task("0", id="0")
    space.semantic.create_entity("0", "0")
    with api_of(memory) as api:
        operations = sum(map(len, ok(api.get("/openapi.json"))["paths"].values()))
        result = subprocess.run(
            [
                Path(sys.executable).with_name("schemathesis"),
                "run",
                str(api.base_url.join("/openapi.json")),
                f"--checks={CHECKS},response_schema_conformance",
                f"--phases=examples,fuzzing{',coverage' if int(EXAMPLES) > 10 else ''}",
                f"--max-examples={EXAMPLES}",
                f"--seed={SEED}",
                "--generation-database=none",
                "--request-timeout=60",
                "--suppress-health-check=all",
            ],
            cwd=tmp_path,
            env=os.environ | {"NO_PROXY": "127.0.0.1"},
            capture_output=True,
            text=True,
        )
    print(result.stdout)
    assert result.returncode == 0, result.stderr
    assert f"Tested: {operations}" in result.stdout
