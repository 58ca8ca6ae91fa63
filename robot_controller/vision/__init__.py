"""Camera sources, keyframes and image preparation."""

import os

# Some webcams take minutes to open on Windows otherwise. It must be set before OpenCV is imported.
os.environ.setdefault("OPENCV_VIDEOIO_MSMF_ENABLE_HW_TRANSFORMS", "0")
