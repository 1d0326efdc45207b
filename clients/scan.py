"""Prints one line of JSON for each photo. Needs only `pip install "tritonclient[grpc]"`.

python scan.py 127.0.0.1:8001 leaf-spot leaf.jpg [more.jpg ...]
POCKMARK_TOKEN=... POCKMARK_CA=ca.pem python scan.py https://gateway:8443 leaf-spot leaf.jpg
"""

import argparse
import json
import os
import random
import sys
import time
from pathlib import Path

import numpy as np
import tritonclient.grpc as triton
from tritonclient.utils import InferenceServerException


def string_input(name: str, value: bytes) -> triton.InferInput:
    return triton.InferInput(name, [1], "BYTES").set_data_from_numpy(np.array([value], object))


def infer(client, model: str, inputs: list, headers: dict):
    """A busy server is asked again, ever less often."""
    for pause_s in [0.25, 0.5, 1, 2, *[4] * 70]:
        try:
            return client.infer(model, inputs, headers=headers, client_timeout=300)
        except InferenceServerException as error:
            if "busy" not in error.message() and "queue size" not in error.message():
                raise
        time.sleep(pause_s * random.uniform(0.5, 1))
    raise InferenceServerException("the server stays busy")


def main() -> int:
    parser = argparse.ArgumentParser(description="Scan photos through a pockmark server.")
    parser.add_argument("server", help="HOST:PORT, or a gateway's https://HOST:PORT")
    parser.add_argument("model")
    parser.add_argument("photos", nargs="+", type=Path)
    parser.add_argument("--options", default="{}", help='JSON, such as {"confidence": 0.5}')
    args = parser.parse_args()
    failed = False
    address = args.server.removeprefix("https://").rstrip("/")
    tls = {"ssl": args.server.startswith("https://"), "root_certificates": os.getenv("POCKMARK_CA")}
    # The token goes only over TLS.
    headers = {"authorization": f"Bearer {os.getenv('POCKMARK_TOKEN', '')}"} if tls["ssl"] else {}
    with triton.InferenceServerClient(address, **tls) as client:
        for photo in args.photos:
            try:
                inputs = [
                    string_input("PHOTO", photo.read_bytes()),
                    string_input("OPTIONS", args.options.encode()),
                ]
                reply = infer(client, args.model, inputs, headers)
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
