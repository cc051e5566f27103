"""Runs the command line in this process. An exception that would be a traceback fails the test."""

import json

from click.testing import CliRunner

from mnemolog.apps.cli import cli


def run(*arguments, exit_code=0, input=None):
    result = CliRunner().invoke(cli, list(map(str, arguments)), input=input, catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result


def run_json(*arguments, **options):
    return json.loads(run(*arguments, "--json", **options).stdout)
