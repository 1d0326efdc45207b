"""Runs the recipes that are named, and prints where each bundle is."""

import importlib
import logging
import sys

logging.basicConfig(format="%(asctime)s %(message)s")
logging.getLogger("pockmark").setLevel(logging.INFO)
for name in sys.argv[1:]:
    print(importlib.import_module(f"recipes.{name.replace('-', '_')}").bundle())
