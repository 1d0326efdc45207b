"""Prints one line of JSON for each photo. Needs only `pip install "tritonclient[grpc]"`.

python scan.py 127.0.0.1:8001 leaf-spot leaf.jpg [more.jpg ...]
"""

import argparse
import json
import sys
from pathlib import Path

import numpy as np
import tritonclient.grpc as triton
from tritonclient.utils import InferenceServerException


def string_input(name: str, value: bytes) -> triton.InferInput:
    return triton.InferInput(name, [1], "BYTES").set_data_from_numpy(np.array([value], object))


def main() -> int:
    parser = argparse.ArgumentParser(description="Scan photos through a pockmark server.")
    parser.add_argument("server", help="HOST:PORT")
    parser.add_argument("model")
    parser.add_argument("photos", nargs="+", type=Path)
    parser.add_argument("--options", default="{}", help='JSON, such as {"confidence": 0.5}')
    args = parser.parse_args()
    failed = False
    with triton.InferenceServerClient(args.server) as client:
        for photo in args.photos:
            try:
                inputs = [
                    string_input("PHOTO", photo.read_bytes()),
                    string_input("OPTIONS", args.options.encode()),
                ]
                reply = client.infer(args.model, inputs, client_timeout=300)
            except (OSError, InferenceServerException) as error:
                print(f"{photo}: {error}", file=sys.stderr)
                failed = True
                continue
            result = json.loads(reply.as_numpy("RESULT")[0]) | {"source": str(photo)}
            failed |= result["status"] == "error"
            print(json.dumps(result))
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
