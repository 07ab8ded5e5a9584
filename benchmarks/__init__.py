"""The measurements in docs/benchmarks.md. Libraries read these variables as they are imported."""

import os

# Holding OpenBLAS to older kernels would slow the peers' matrix products more than ours.
for _name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(_name, None)
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"  # or OpenVINO and NNCF report their use to Intel
