"""The command line. Each command imports its work only when it runs, so that --help answers at once."""

import io
import logging
import sys
from collections.abc import Sequence

from pipeline.console import start_logging
from pipeline.failures import explain, named_errors

INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> None:
    from pipeline.cli.app import app

    if isinstance(sys.stdout, io.TextIOWrapper):
        # On Windows a redirected stream has the local code page, which may lack the letters of a class's name.
        sys.stdout.reconfigure(errors="backslashreplace")
    start_logging()
    try:
        with named_errors():
            app(arguments, prog_name="cropmap")
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except Exception as error:
        message, status = explain(error)
        logging.getLogger(__name__).error("%s", message)
        sys.exit(status)
