"""What does the server add to a short GPT-2 question? The target is 1.2× the library plus 50 ms.

Run it with `python -m benchmarks.explorer`.
"""

import http.client
import json
import statistics

import numpy as np

import rather
from benchmarks.measuring import timed
from rather.explorer.app import STREAM
from rather.explorer.serve import build
from rather.hosting import Site

QUESTION = {"input": "Can you stop the dog from", "fact": "barking", "foil": "crying"}
TURNS = 21


def main():
    model = rather.load("openai-community/gpt2")
    with Site(port=0).running(build(model)) as address:
        connection = http.client.HTTPConnection(address.removeprefix("http://"))

        def served(accept):
            headers = {"Content-Type": "application/json", "Accept": accept}
            connection.request("POST", "/api/explain", json.dumps(QUESTION), headers)
            reply = json.loads(connection.getresponse().read().splitlines()[-1])
            return reply.get("result", reply)["scores"]

        ways = {
            "library": lambda: model.explain(**QUESTION).scores,
            "JSON API": lambda: served("application/json"),
            "as the page asks": lambda: served(STREAM),
        }
        first, *others = (work() for work in ways.values())
        assert all(np.allclose(first, scores, atol=1e-4) for scores in others)
        # In turns, so that a busy moment costs all alike.
        turns = [{way: timed(work, 1)[0] for way, work in ways.items()} for _ in range(TURNS)]
    medians = {way: 1000 * statistics.median(turn[way] for turn in turns) for way in ways}
    for way, milliseconds in medians.items():
        print(f"{way:18}{milliseconds:5.0f} ms  {milliseconds / medians['library']:.2f}×")
    print(f"{'target':18}{1.2 * medians['library'] + 50:5.0f} ms")


if __name__ == "__main__":
    main()
