"""Reads a node list on standard input, and prints what SkyPilot calls each node's GPUs.

Only SkyPilot's label formatters run: its `sky` command would start a server.
"""

import json
import sys
from types import SimpleNamespace
from unittest import mock

from sky.provision.kubernetes import utils


def main() -> None:
    items = json.load(sys.stdin)["items"]
    nodes = [SimpleNamespace(metadata=SimpleNamespace(**i["metadata"])) for i in items]
    with mock.patch.object(utils, "get_kubernetes_nodes", return_value=nodes):
        formatter, labels = utils.detect_gpu_label_formatter(None)
    names = {
        node: formatter.get_accelerator_from_label_value(value)
        for node, pairs in labels.items()
        for key, value in pairs
        if formatter.match_label_key(key)
    }
    json.dump(names, sys.stdout)


if __name__ == "__main__":
    main()
