# Outs persist and are replaced whole by their stage, so a failed stage leaves the earlier results in place.
stages:
  fingerprint:
    desc: Stands for what cannot be listed here - installed code, the data's source, variants, MLflow's address.
    cmd: lowlight fingerprint
    always_changed: true
    outs:
      - .lowlight/fingerprints: {cache: false}

  download:
    cmd: lowlight download
    deps:
      - .lowlight/fingerprints/download.json
      - .lowlight/fingerprints/source.json
    params: [data.source, data.format, data.unlabelled, data.attributes, data.sha256]
    outs:
      - data/shards: {persist: true}
      - data/report/report.json: {persist: true}
      - data/report/problems.txt: {persist: true}
    metrics:
      - data/report/metrics.json: {persist: true}
    plots:
      - data/report/overview.png: {persist: true}
      - data/report/samples.png: {persist: true}

  split:
    cmd: lowlight split
    deps:
      - .lowlight/fingerprints/split.json
      - data/shards
    params: [seed, data.split, split]
    outs:
      - data/split.json: {persist: true}
    metrics:
      - data/split-report.json: {persist: true}

  augment:
    cmd: lowlight augment
    deps:
      - .lowlight/fingerprints/augment.json
      - data/shards
      - data/split.json
    params: [augment]
    outs:
      - data/augment/train.json: {persist: true}
      - data/augment/evaluate.json: {persist: true}
    plots:
      - data/augment/preview.png: {persist: true}

  train:
    foreach: ${models}
    do:
      cmd: lowlight train ${item}
      deps:
        - .lowlight/fingerprints/train.json
        - .lowlight/fingerprints/mlflow.json
        - .lowlight/fingerprints/init.json
        - .lowlight/fingerprints/model-${item}.json
        - data/shards
        - data/split.json
        - data/augment/train.json
      params:
        - seed
        - train.recipe
        - train.epochs
        - train.image_size
        - train.batch_size
        - train.learning_rate
        - train.mosaic_off_epochs
        - train.enhancer_steps
        - train.validate_every
        - train.patience
        - train.keep
        - train.deterministic
      outs:
        - outputs/${item}/model.safetensors: {persist: true}
        - outputs/${item}/run.json: {persist: true}
        - outputs/${item}/history.png: {persist: true}
      plots:
        - outputs/${item}/history.csv: {persist: true, x: epoch, y: val_map50, title: "${item}: validation mAP50"}

  evaluate:
    foreach: ${models}
    do:
      cmd: lowlight evaluate ${item}
      deps:
        - .lowlight/fingerprints/evaluate.json
        - data/shards
        - data/split.json
        - data/augment/evaluate.json
        - outputs/${item}/model.safetensors
        - outputs/${item}/run.json
      params: [seed, evaluate]
      outs:
        - outputs/${item}/model.onnx: {persist: true}
        - outputs/${item}/evaluation/results.json: {persist: true}
        - outputs/${item}/evaluation/val_detections.npz: {persist: true}
        - outputs/${item}/evaluation/test_detections.npz: {persist: true}
        - outputs/${item}/evaluation/slices.csv: {persist: true}
      metrics:
        - outputs/${item}/metrics.json: {persist: true}
      plots:
        - outputs/${item}/evaluation/precision_recall.csv: {persist: true, x: recall, y: precision}
        - outputs/${item}/evaluation/confidence.csv: {persist: true, x: confidence, y: f1}
        - outputs/${item}/evaluation/gamma.csv: {persist: true, x: gamma, y: map50}
        - outputs/${item}/evaluation/contrast.csv: {persist: true, x: contrast, y: map50}
        - outputs/${item}/evaluation/classes.csv: {persist: true, template: bar_horizontal, x: map50, y: name}
        - outputs/${item}/evaluation/precision_recall.png: {persist: true}
        - outputs/${item}/evaluation/confidence.png: {persist: true}
        - outputs/${item}/evaluation/confusion.png: {persist: true}
        - outputs/${item}/evaluation/slices.png: {persist: true}
        - outputs/${item}/evaluation/conditions.png: {persist: true}
        - outputs/${item}/evaluation/examples.png: {persist: true}

  stamp:
    foreach: ${models}
    do:
      desc: A stage cannot list deps for each of `models`, so later stages depend on the folder of these hashes.
      cmd: lowlight stamp ${item}
      deps:
        - outputs/${item}/model.safetensors
        - outputs/${item}/run.json
        - outputs/${item}/history.csv
        - outputs/${item}/model.onnx
        - outputs/${item}/metrics.json
        - outputs/${item}/evaluation
      outs:
        - .lowlight/evaluated/${item}.json: {cache: false}

  register:
    cmd: lowlight register
    deps:
      - .lowlight/fingerprints/register.json
      - .lowlight/fingerprints/mlflow.json
      - .lowlight/evaluated
      - data/shards
      - data/split.json
    params: [models, registry.name, registry.metric]
    outs:
      # Not cached, so that a fresh clone registers into its own store.
      - .lowlight/registered.json: {cache: false, persist: true}

  report:
    cmd: lowlight report
    deps:
      - .lowlight/fingerprints/report.json
      - .lowlight/fingerprints/mlflow.json
      - .lowlight/evaluated
      - data/shards
      - data/split.json
      - data/split-report.json
      - data/report/report.json
    params: [seed, models, evaluate.resamples, registry.metric]
    outs:
      - outputs/report.html: {persist: true}
      - outputs/_plots: {persist: true}

# A folder gives one plot for each model.
plots:
  - Test mAP50:
      template: bar_horizontal
      x: test_map50
      y: {outputs/_plots/models.csv: model}
  - Test mAP50-95:
      template: bar_horizontal
      x: test_map50_95
      y: {outputs/_plots/models.csv: model}
  - Latency:
      template: bar_horizontal
      x: latency_ms
      y: {outputs/_plots/models.csv: model}
  - outputs/_plots/precision_recall: {x: recall, y: precision}
  - outputs/_plots/gamma: {x: gamma, y: map50}
  - outputs/_plots/contrast: {x: contrast, y: map50}
