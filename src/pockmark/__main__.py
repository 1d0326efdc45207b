import sys

from pockmark.cli import main

sys.exit(main())
