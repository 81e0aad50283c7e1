"""The figures that runs and versions are compared by, under their names in MLflow."""

# name -> heading, factor, decimals
FIGURES = {
    "val/map50": ("val mAP50", 100, 1),
    "val/map50_95": ("mAP50-95", 100, 1),
    "test/map50": ("test mAP50", 100, 1),
    "test/map50_95": ("mAP50-95", 100, 1),
    "cost/parameters": ("M params", 1e-6, 2),
    "cost/gflops": ("GFLOPs", 1, 2),
    "cost/size_mb": ("MB", 1, 1),
    "cost/latency_ms": ("ms", 1, 1),
}
