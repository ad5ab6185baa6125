"""Starts the process that all of oipcheck's Python models descend from. Only oipcheck itself runs it."""

import sys

from oipcheck_models import launcher

if __name__ == "__main__":
    # A model is to find its own modules, and nothing of ours by accident.
    del sys.path[0]
    launcher.main()
