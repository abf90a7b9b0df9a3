"""The `gpuenh` command, which the package carries."""

import os
import signal
import sys
from typing import NoReturn


def main() -> NoReturn:
    # Python ignores these two, and a program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    program = os.path.join(os.path.dirname(__file__), "bin", "gpuenh")
    os.execv(program, [program, *sys.argv[1:]])


if __name__ == "__main__":
    main()
