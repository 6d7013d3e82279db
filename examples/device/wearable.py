"""A wearable that plays a file to the server in real time, and prints the grants that it gets.

Usage: python wearable.py ws://127.0.0.1:8000 PERSON DEVICE FILE, with a key in BIOCHORD_API_KEY.
"""

import json
import os
import sys
from urllib.parse import quote

from websockets.sync.client import connect

import biochord as bc

if len(sys.argv) != 5 or "BIOCHORD_API_KEY" not in os.environ:
    sys.exit(__doc__)
server, person, device, file = sys.argv[1:]
address = f"{server}/people/{quote(person)}/stream?device={quote(device)}"
headers = {"Authorization": f"Bearer {os.environ['BIOCHORD_API_KEY']}"}
recorded = bc.read(file)

with connect(address, additional_headers=headers) as connection:
    for chunk in bc.play(recorded, seconds=2, live=True):
        message = {
            sensor: {
                "data": s.data.tolist(),
                "rate": s.rate,
                "unit": s.unit,
                "channels": s.channels,
            }
            for sensor, s in chunk.items()
        }
        connection.send(json.dumps(message))
        answer = json.loads(connection.recv())
        print(answer["state"], answer.get("detail", ""), file=sys.stderr)
        if "grant" in answer:
            print(answer["grant"], flush=True)
        if answer["state"] == "locked":
            sys.exit(1)
