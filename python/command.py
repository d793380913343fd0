#!python
"""Becomes the command that the package holds, without importing the package: that takes longer than most jobs."""

import importlib.machinery
import os
import signal
import sys

package = importlib.machinery.PathFinder.find_spec("headrace")
if package is None or package.origin is None:
    sys.exit("headrace: this Python cannot find the package that the command came with; install it again")
# Python ignores these, and the command would inherit that.
for number in (signal.SIGPIPE, signal.SIGXFSZ):
    signal.signal(number, signal.SIG_DFL)
os.execv(os.path.join(os.path.dirname(package.origin), "headrace"), sys.argv)
