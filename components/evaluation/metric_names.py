"""How the two headline metrics are written for people."""

METRIC_NAMES = {"map50": "mAP50", "map50_95": "mAP50-95"}
