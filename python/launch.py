"""Starts the process that all of oipcheck's Python models descend from. Only oipcheck itself runs it."""

import sys

# The workers of multiprocessing may import this file again, where our package cannot be found.
if __name__ == "__main__":
    from oipcheck_models import launcher

    # A model is to find its own modules, and nothing of ours by accident.
    del sys.path[0]
    launcher.main()
