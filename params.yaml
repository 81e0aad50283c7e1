# Every stage reads this file. Change a value and run `dvc repro`: only what it touches is run again.
# `auto` is resolved from the dataset, recipe, model and hardware, then printed and logged.

seed: 0 # of the split, the initial weights and the batches

data:
  source: demo # demo (generated), exdark, darkface, a folder, an archive, or an https:// or s3:// address
  split: "8:1:1" # train:val:test in any ratio, or official for the source's own
  format: auto # yolo, coco, voc, exdark or darkface, where the layout leaves doubt
  unlabelled: auto # an image without a label file: background, skip, or auto (see docs/data.md)
  attributes: {} # slices of the evaluation taken from image names, such as {camera: '(cam[0-9]+)/'}
  sha256: null # the checksum that an archive must have

split:
  group_by: auto # keeps frames of one video on one side: auto, folder, none, or a regular expression
  similarity: 0.47 # from this score up, two images are the same picture; raise it for a fixed camera; 1 means identical files

augment: # out = in^gamma, or out = contrast * in
  train: # the fast recipe draws from these ranges
    probability: 0.5 # the share of training pictures that are treated
    gamma: [0.5, 2.0] # lowest and highest
    contrast: [0.4, 1.0] # lowest and highest
  evaluate: # the test split is scored under each of these
    gamma: [0.5, 1.0, 1.5, 2.0] # above 1 is darker
    contrast: [0.4, 0.6, 0.8, 1.0] # below 1 is darker

models: [dark-yolo, goi-yolo] # from dark-yolo, goi-yolo, yolov8n, yolov8s and the variants below

# Your own models: a built-in one with some parts changed. docs/models.md lists the parts. For example:
#   variants:
#     dark-sppf: {base: dark-yolo, pooling: sppf}
#     goi-wide: {base: goi-yolo, beta: 0.3, groups: 8}
variants:

train:
  recipe: fast # fast (ours), or paper (as the papers trained)
  init: null # from scratch; or start from a model.safetensors, a models:/ address or a YOLOv8 .pt file
  epochs: auto # 200; 400 for GOI-YOLO's paper recipe; few for the demo
  image_size: auto # the long side, a multiple of 32: 640, or 128 for the demo
  batch_size: auto # over all workers: the paper's own, or for fast 32 a GPU and 16 on a CPU
  learning_rate: auto # the peak: 0.01
  mosaic_off_epochs: auto # the last epochs see whole pictures: a tenth of the run, at most 10
  enhancer_steps: auto # pictures that SCI is fitted on before it is frozen: 1000, or 100 for the demo
  validate_every: auto # epochs between validations: 1 for paper; a twentieth of the run for fast, and at least 4
  patience: 100 # stop after this many epochs without a gain on validation
  keep: best # which weights to ship: the best on validation, or the last
  workers: auto # one for each GPU, leaving each at least 8 images; 1 on a CPU
  compile: auto # true or false; auto compiles only GPU runs that are long enough to gain
  deterministic: false # true makes a GPU run repeat bit for bit, or refuses; CPU runs always repeat

evaluate:
  resamples: 1000 # bootstrap draws behind each 95% interval
  timed_images: 20 # images that latency is measured on

registry:
  name: auto # the registered model; auto names it after the dataset
  metric: map50_95 # or map50: chooses the challenger, and is what the gate measures
  gate: # what `lowlight promote` asks of a challenger; 0.05 is 5 points
    min_gain: 0.0 # the whole 95% interval of its gain must lie above this
    min_images: 10 # validation images with objects that neither model was trained on
    max_fall: 0.05 # in any class or lighting condition, where the bootstrap supports a fall
    min_objects: 10 # a class or condition with fewer cannot stop a promotion
    attributes: [lighting] # each value of these image attributes is a condition
    gamma: [2.0] # so are the images under each of these treatments
    contrast: [0.4] # and under these
    max_slowdown: 3.0 # its latency over the champion's; null for no limit
    max_latency_ms: null # its latency on the machine that promotes; null for no limit

tune: # `lowlight tune SEARCH`; its trials inherit train.* (see docs/tuning.md)
  metric: map50_95 # or map50: on validation, it stops trials early and chooses the winner
  hours: null # the time budget of each search; null for no limit
  at_once: auto # trials side by side, in studies too: as many as the GPUs hold, or one for each 8 cores
  per_gpu: 1 # trials that share each GPU, in studies too
  searches: # a space takes `model`, a model's parts, train.* and augment.train.*
    beta: # a grid, as every search is by default: each point trains to the end
      model: goi-yolo # built in, or a variant
      space:
        beta: [0.1, 0.2, 0.25, 0.3, 0.5] # DySample's offset scale
    groups:
      model: goi-yolo # built in, or a variant
      space:
        groups: [1, 4, 8] # DySample's channel groups
    batch-size:
      model: dark-yolo # built in, or a variant
      space:
        train.batch_size: [4, 8, 16] # over all of a trial's workers
    joint:
      model: goi-yolo # built in, or a variant
      method: optuna # Optuna chooses the points, and ASHA stops those that lag
      trials: 24 # points to try
      space:
        beta: [0.1, 0.2, 0.25, 0.3, 0.5] # a list is a choice
        groups: [1, 4, 8] # each must divide 128
        train.batch_size: [4, 8, 16] # over all of a trial's workers
        train.learning_rate: {low: 0.002, high: 0.04, log: true} # a range

study: # `lowlight study NAME`; its rows inherit train.* (see docs/studies.md)
  seeds: 3 # runs of each row, with seeds counted up from `seed`; the split stays the same

cluster: # see docs/cluster.md
  address: auto # where train, tune and study run: local, http://HOST:8265, rayjob://NAMESPACE/TEMPLATE; auto follows RAY_ADDRESS
  storage: auto # of checkpoints: an s3:// address or a folder; auto is .lowlight here, and the DVC remote in a job
  wait_minutes: 15 # for nodes, for storage, for a lost connection, and for MLflow at the end of a run
