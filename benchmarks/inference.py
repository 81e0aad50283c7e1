"""Predicting and evaluating on a CPU at 640 px, beside the peer."""

from benchmarks.inputs import Inputs
from benchmarks.processes import Measured, Sides, lowlight, print_table, ratio, spread


def inference(sides: Sides, inputs: Inputs, trained: dict[str, Measured], repeats: int) -> None:
    """The peer's times leave out its imports and a first image. Our `predict` is the whole command."""
    theirs, ours = trained["peer, best"].result["weights"], trained["goi-yolo"].result["weights"]
    their_onnx, our_onnx = sides.peer("export", weights=theirs).result["weights"], sides.scratch / "goi-yolo.onnx"
    lowlight(sides.scratch, "export", ours, "--output", our_onnx)
    images, same_network = inputs.folder / "images" / "test", sides.scratch / "yolov8n.onnx"
    lowlight(sides.scratch, "export", trained["yolov8n"].result["weights"], "--output", same_network)
    count, results = len(list(images.iterdir())), sides.scratch / "boxes.json"
    tasks = {
        "predict: peer, YOLOv8n": lambda: sides.peer("predict", weights=theirs, images=images),
        "predict: peer, its ONNX export": lambda: sides.peer("predict", weights=their_onnx, images=images),
        "predict: lowlight, GOI-YOLO": lambda: lowlight(sides.scratch, "predict", our_onnx, images, "--json", results),
        "evaluate: peer, YOLOv8n": lambda: sides.peer("evaluate", weights=theirs, data=inputs.peer_data),
        "evaluate: lowlight, YOLOv8n": lambda: sides.ours("evaluate", exported=same_network, data=inputs.folder),
    }
    speeds: dict[str, list[float]] = {name: [] for name in tasks}
    for _ in range(repeats):
        for name, task in tasks.items():
            run = task()
            speeds[name].append(count / run.result.get("seconds", run.seconds))
    rows = []
    for name, values in speeds.items():
        baseline = f"{name.split(':')[0]}: peer, YOLOv8n"
        rows.append([name, spread(values, 1), "1" if name == baseline else ratio(values, speeds[baseline])])
    cold = [lowlight(sides.scratch, "predict", our_onnx, next(images.iterdir())).seconds for _ in range(5)]
    print_table(f"Inference on {count} images at 640 px", ["", "Images a second", "× the peer's YOLOv8n"], rows)
    print(f"\nOne image from a cold start, with an exported model: {spread(cold)} s")
