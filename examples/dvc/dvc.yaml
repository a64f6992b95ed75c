# Copy this file and params.yaml into a DVC project, with sample_data/breast_cancer.csv as data.csv.
stages:
  plan:
    cmd: evalkit split data.csv --target ${target} -k 5 --out plan.json --quiet
    deps: [data.csv]
    outs: [plan.json]

  cv:
    cmd: >-
      evalkit cv data.csv --target ${target} --positive ${positive} --plan plan.json
      --hidden ${model.hidden} --lr ${model.lr} --epochs ${model.epochs}
      --predictions held_out.csv --quiet
    deps: [data.csv, plan.json]
    outs: [held_out.csv]

  score:
    cmd:
      - evalkit metrics held_out.csv -m roc_auc -m f1 -m log_loss --json metrics.json --plot metrics.png
      - evalkit roc held_out.csv --points roc.csv --quiet
    deps: [held_out.csv]
    outs: [metrics.png, roc.csv]
    metrics:
      - metrics.json:
          cache: false

  # A stage of its own, so that a failed gate leaves the metrics recorded and is tried again by the next `dvc repro`.
  gate:
    cmd: evalkit metrics held_out.csv --require 'roc_auc.low>=${minimum_auc}' --quiet
    deps: [held_out.csv]

plots:
  - metrics.png
  - roc.csv:
      template: scatter # the file holds the pooled curve and each fold's
      x: fpr
      y: tpr
