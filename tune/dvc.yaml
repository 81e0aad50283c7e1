# Searches are long, so they have a file of their own, which a plain `dvc repro` does not run.
#   dvc repro tune/dvc.yaml:tune@beta    one search, after the data stages that it needs
#   dvc repro tune/dvc.yaml              every search
vars:
  - ../params.yaml:tune

stages:
  tune:
    foreach: ${tune.searches}
    do:
      wdir: ..
      cmd: lowlight tune ${key}
      deps:
        - .lowlight/fingerprints/tune.json
        - .lowlight/fingerprints/init.json
        - .lowlight/fingerprints/mlflow.json
        - data/shards
        - data/split.json
      params:
        - seed
        - augment.train
        - variants
        - train
        - tune.metric
        - tune.hours
        - tune.searches.${key}
      outs:
        # Not cached, so that `dvc pull` does not miss the searches that nobody ran.
        - outputs/_tune/${key}: {cache: false, persist: true}
