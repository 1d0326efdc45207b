"""Makes bundles: reads labels, trains, exports, calibrates and scores."""

import os

# ultralytics reads these on import. Without them it sends analytics and installs packages.
os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false")
