target: diagnosis
positive: malignant
minimum_auc: 0.95
model:
  hidden: 32
  lr: 0.003
  epochs: 20
