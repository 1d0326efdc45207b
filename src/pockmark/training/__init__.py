"""Makes bundles: trains or imports networks, exports them and calibrates them."""

import os

# Read on import. Without them ultralytics sends analytics and installs packages.
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false")
